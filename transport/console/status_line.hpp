#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

namespace troupe::transport {

/// Progress on standard error: one line that is redrawn on a terminal, and elsewhere a new line
/// every few seconds.
class status_line {
public:
  status_line();
  status_line(const status_line&) = delete;
  status_line& operator=(const status_line&) = delete;
  /// Erases the line, so that what follows starts on a clean one.
  ~status_line();

  /// Dropped if it comes too soon after the last.
  void update(std::string_view text);
  /// Always shown, and stays on a terminal.
  void announce(std::string_view text);

private:
  void erase();

  bool is_terminal_;
  bool is_drawn_ = false;
  std::chrono::steady_clock::time_point last_shown_ = std::chrono::steady_clock::now();
};

/// Makes text from a file or a peer fit for a message: one line, without control characters, cut to
/// about `limit` bytes.
std::string printable(std::string_view text, std::size_t limit = 300);

} // namespace troupe::transport
