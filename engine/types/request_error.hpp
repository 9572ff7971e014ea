#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace troupe::engine {

enum class request_fault : std::uint8_t {
  invalid,
  /// Valid in its dialect, but it asks for something that is not built.
  unsupported,
  context_exceeded,
  unknown_model,
  /// A queue is full. A later try may succeed.
  overloaded,
  /// Its tenant is at one of its limits. A later try may succeed.
  rate_limited,
  /// Its tenant may not use that endpoint.
  forbidden,
  /// Nothing can serve it now. A later try may succeed.
  unavailable,
  /// Its input has crashed or hung a worker, and would again.
  quarantined,
  /// Like `unavailable`, but no worker failed on it: none could be reached.
  unreachable,
};

/// Why a request gets no answer, or not all of it. The text is for the client, and names the value,
/// the limit and the way out.
class request_error : public std::runtime_error {
public:
  request_error(request_fault fault, std::string field, const std::string& message,
                std::optional<std::chrono::milliseconds> retry_after = std::nullopt)
      : std::runtime_error(message),
        fault_(fault),
        field_(std::move(field)),
        retry_after_(retry_after) {}

  [[nodiscard]] request_fault fault() const { return fault_; }

  /// Such as `messages[2].role`. Empty if no one field is to blame.
  [[nodiscard]] const std::string& field() const { return field_; }

  /// When another try is likely to succeed, if that is known.
  [[nodiscard]] std::optional<std::chrono::milliseconds> retry_after() const {
    return retry_after_;
  }

private:
  request_fault fault_;
  std::string field_;
  std::optional<std::chrono::milliseconds> retry_after_;
};

} // namespace troupe::engine
