#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "transport/curl/transfer.hpp"

namespace troupe::transport {

/// One try at a file, or at a part of it.
struct range_request {
  /// It may hold a signature, and is never shown.
  std::string url;
  /// For messages.
  std::string name;
  /// "FIRST-LAST" or "FIRST-". Empty: the whole file.
  std::string range;
  /// Where `url` has led before, or empty. If that refuses, as a signed URL does once it has
  /// expired, `url` is asked.
  std::string shortcut;
  /// Gets each piece of a reply that is a success.
  std::function<void(const transfer& reply, std::string_view bytes)> on_body;
  /// Called at least once a second. An exception from either of the two ends the request.
  std::function<void()> on_tick;
};

/// One connection to a source, which knows its credentials and the words for its refusals. Returns
/// where redirects have led, or nothing if there were none. Throws `engine::model_error`, which is
/// `source_unavailable` if another try may help.
using range_getter = std::function<std::string(const range_request&)>;

/// Keeps a source's connections open from one request to the next. Any thread may call it.
class connection_pool {
public:
  explicit connection_pool(std::function<range_getter()> connect) : connect_(std::move(connect)) {}

  /// On an idle connection, or else a new one.
  std::string get(const range_request& request);

private:
  range_getter take();

  std::function<range_getter()> connect_;
  std::mutex mutex_;
  std::vector<range_getter> idle_;
};

} // namespace troupe::transport
