#pragma once

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

namespace troupe::transport {

/// The end of some output. Any thread may call it.
class output_tail {
public:
  explicit output_tail(std::size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  /// Drops the oldest lines to make room, or the start of a line that is too long by itself.
  void append(std::string_view text);

  [[nodiscard]] std::string text() const;

private:
  std::size_t capacity_bytes_;
  mutable std::mutex mutex_;
  std::string text_;
};

} // namespace troupe::transport
