#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::transport::outside {

/// Cuts a stream of server-sent events, wherever its pieces happen to end.
class event_splitter {
public:
  /// Returns the data of each event that is now complete, with spaces between its lines.
  std::vector<std::string> add(std::string_view piece);

  /// Of the event under way.
  [[nodiscard]] std::size_t held_bytes() const { return line_.size() + data_.size(); }

private:
  void end_line(std::vector<std::string>& events);

  std::string line_;
  std::string data_;
  bool follows_carriage_return_ = false;
};

} // namespace troupe::transport::outside
