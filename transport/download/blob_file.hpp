#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "transport/process/file_descriptor.hpp"

// The disk's side of a download. All of it throws `std::filesystem::filesystem_error`.

namespace troupe::transport {

/// A file whose bytes are arriving. It keeps those that an earlier run has left.
class blob_file {
public:
  /// Makes the file and its folder if they are missing.
  explicit blob_file(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const { return std::filesystem::file_size(path_); }
  void write(std::uint64_t offset, std::string_view bytes) const;
  void cut_to(std::uint64_t size) const { std::filesystem::resize_file(path_, size); }
  /// Without this a power cut could leave a file of the right name and the wrong bytes.
  void sync() const;

private:
  std::filesystem::path path_;
  file_descriptor file_;
};

enum class hash_kind : std::uint8_t { sha256, git_blob };

/// In hex. `on_read` gets the count of bytes so far, after each megabyte.
std::string hash_of_file(const std::filesystem::path& path,
                         const std::function<void(std::uint64_t)>& on_read,
                         hash_kind kind = hash_kind::sha256);

/// Waits for whoever else holds the lock. Meanwhile it calls `on_wait`, which says how many bytes
/// that one has, and throws `engine::model_error` if they stop growing. Closing the result releases
/// the lock, and so does any death of the process.
file_descriptor lock_download(const std::filesystem::path& path,
                              const std::function<std::uint64_t()>& on_wait);

/// Throws `engine::disk_full` if the folder's disk is too full, and evicting from Troupe's cache
/// cannot mend that. `variable` moves the folder.
void require_disk_space(const std::filesystem::path& folder, double bytes,
                        std::string_view variable);

} // namespace troupe::transport
