#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "transport/curl/transfer.hpp"
#include "transport/curl/url.hpp"
#include "transport/download/connection_pool.hpp"
#include "transport/download/retries.hpp"

namespace troupe::transport {

struct web_file {
  /// It may hold a signature, and is never shown.
  std::string url;
  std::optional<std::uint64_t> size;
  /// Its ETag, or else its time. A reply with another is refused. Empty: the server gives neither.
  std::string validator;
  /// What else tells its bytes from others at that URL, such as a version that never changes.
  std::string origin;
  /// Empty unless the user has given it.
  std::string sha256;

  /// Whether bytes from an earlier request are known to be of this very file.
  [[nodiscard]] bool is_identified() const {
    return !validator.empty() || !origin.empty() || !sha256.empty();
  }
};

struct web_reply {
  int status = 0;
  /// Of an error, only its start.
  std::string body;
};

/// GET requests for one model, with redirects and retries. All calls throw `engine::model_error`.
class web_client {
public:
  struct settings {
    /// The model, as it may be shown.
    std::string label;
    /// Prepares a request to the origin first asked, and returns further header lines. Another
    /// origin, to which that one redirects, gets none of it.
    std::function<std::vector<std::string>(transfer&)> authorize;
    /// The words for a reply that refuses. Empty: its status.
    std::function<std::string(const web_reply&)> explain;
    /// What to check when the server is out of reach.
    std::string advice = "check the network and proxy settings";
  };

  web_client(settings wanted, progress_listener on_progress);

  /// A small reply, of any status that is not worth a retry. `name` is for messages.
  web_reply get(const std::string& url, const std::string& name);
  /// Of the last reply.
  [[nodiscard]] std::optional<std::string> header(const char* name) const {
    return http_.header(name);
  }

  /// Absent if the server refuses, and `reject` then says why.
  std::optional<web_file> describe(const std::string& url, const std::string& name);

  /// Completes `partial`, on connections of its own. Several threads may call it at once.
  void download(const web_file& file, const std::string& name, const std::filesystem::path& partial,
                const progress_listener& listener);

  /// Throws for the last reply.
  [[noreturn]] void reject() const;
  [[nodiscard]] const std::string& label() const { return settings_.label; }

private:
  [[nodiscard]] range_getter connect() const;
  std::string get_range(const range_request& request);
  /// Begins at `url`, which is `first_url` or where that has led before, and returns the last URL
  /// asked. `on_body` gets the body of a success, and returns false once it has had enough.
  std::string follow(const std::string& first_url, std::string url, const std::string& range,
                     const transfer::body_handler& on_body);
  void send(const std::string& url, const http_url& target, bool is_trusted);

  settings settings_;
  progress_listener on_progress_;
  /// Of the current request.
  download_progress progress_;
  web_reply reply_;
  bool has_had_enough_ = false;
  bool has_been_answered_ = false;
  transfer http_;
  connection_pool downloads_{[this] { return connect(); }};
};

} // namespace troupe::transport
