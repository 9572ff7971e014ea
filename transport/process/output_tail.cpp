#include "transport/process/output_tail.hpp"

namespace troupe::transport {

void output_tail::append(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  text_ += text;
  if (text_.size() > capacity_bytes_) {
    const std::size_t excess = text_.size() - capacity_bytes_;
    const std::size_t line_end = text_.find('\n', excess - 1);
    text_.erase(0, line_end < text_.size() - 1 ? line_end + 1 : excess);
  }
}

std::string output_tail::text() const {
  const std::scoped_lock lock(mutex_);
  return text_;
}

} // namespace troupe::transport
