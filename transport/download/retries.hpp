#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "engine/types/model_source.hpp"
#include "transport/curl/transfer.hpp"
#include "transport/download/progress.hpp"

namespace troupe::transport {

/// A server gave no verdict on the model: it is out of reach, overloaded, or hung up.
class source_unavailable : public engine::model_error {
public:
  explicit source_unavailable(const std::string& message, std::chrono::seconds retry_after = {})
      : model_error(message), retry_after_(retry_after) {}

  /// Another try any sooner is of no use.
  [[nodiscard]] std::chrono::seconds retry_after() const { return retry_after_; }

private:
  std::chrono::seconds retry_after_;
};

void prepare_for_downloads(transfer& http, std::chrono::seconds silence_limit);

/// Repeats `attempt` while it throws `source_unavailable`, after growing pauses, until it has
/// failed six times in a row without advancing `progress`.
void with_retries(const download_progress& progress, const progress_listener& on_progress,
                  const std::function<void()>& attempt);

/// Throws `source_unavailable` for a request that libcurl could not finish. `subject` follows
/// "cannot fetch".
[[noreturn]] void reject_connection(const transfer& http, CURLcode result, bool has_been_answered,
                                    std::string_view subject, std::string_view advice);

/// Throws `source_unavailable` if the reply's status says to try again.
void reject_if_passing(const transfer& http, const std::string& message);

/// The number in a header, after `prefix`.
std::optional<std::uint64_t> leading_number(const std::optional<std::string>& header,
                                            std::string_view prefix = "");

} // namespace troupe::transport
