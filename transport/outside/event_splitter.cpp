#include "transport/outside/event_splitter.hpp"

#include <utility>

namespace troupe::transport::outside {

std::vector<std::string> event_splitter::add(std::string_view piece) {
  std::vector<std::string> events;
  for (const char letter : piece) {
    const bool ends_same_line = std::exchange(follows_carriage_return_, letter == '\r');
    if (letter != '\r' && letter != '\n') {
      line_ += letter;
    } else if (letter == '\r' || !ends_same_line) {
      end_line(events);
    }
  }
  return events;
}

void event_splitter::end_line(std::vector<std::string>& events) {
  constexpr std::string_view field = "data:";
  if (line_.starts_with(field)) {
    std::string_view value = std::string_view(line_).substr(field.size());
    value.remove_prefix(value.starts_with(' ') ? 1 : 0);
    data_.append(data_.empty() ? "" : " ").append(value);
  } else if (line_.empty() && !data_.empty()) {
    events.push_back(std::exchange(data_, {}));
  }
  line_.clear();
}

} // namespace troupe::transport::outside
