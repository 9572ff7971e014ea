#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace troupe::transport {

/// How far one file's download has come.
struct download_progress {
  enum class phase : std::uint8_t {
    /// For the file's size and hash, which are still unknown.
    asking,
    /// Another process is downloading the same file.
    waiting,
    downloading,
    /// The connection failed and will be tried again; `cause` says why.
    retrying,
    verifying,
    unpacking,
    /// Verified and in the cache.
    done,
    /// The server could not be asked for anything newer, and the cached model stands in; `cause`
    /// says why.
    falling_back,
  };

  phase state = phase::downloading;
  /// The model, as it may be shown.
  std::string repository;
  std::string file;
  /// Includes what an earlier run left behind.
  std::uint64_t bytes_done = 0;
  std::uint64_t bytes_total = 0;
  std::string cause;
};

/// Called several times a second during a download or a wait, by one thread at a time. An exception
/// from it stops the download, which a later call resumes, and reaches the caller.
using progress_listener = std::function<void(const download_progress&)>;

/// Shows progress on standard error: one redrawn line on a terminal, and otherwise a log line every
/// few seconds.
progress_listener progress_printer();

/// In kB, MB or GB.
std::string format_download_size(double bytes);

} // namespace troupe::transport
