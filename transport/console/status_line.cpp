#include "transport/console/status_line.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "transport/console/log.hpp"

namespace troupe::transport {
namespace {

using namespace std::chrono_literals;

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return !is_log_json() && isatty(STDERR_FILENO) == 1 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

std::size_t terminal_columns() {
  winsize size{};
  const bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 4;
  return is_known ? size.ws_col : 80;
}

/// Progress that cannot be shown is no reason to stop the work.
void show(const std::string& text) {
  output_to_log()(text);
}

} // namespace

status_line::status_line() : is_terminal_(can_redraw()) {}

status_line::~status_line() {
  erase();
}

void status_line::update(std::string_view text) {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_shown_ < (is_terminal_ ? 100ms : 5000ms)) {
    return;
  }
  if (!is_terminal_) {
    announce(text);
    return;
  }
  // A line that wraps cannot be drawn over.
  show("\r" + printable(text, terminal_columns() - 4) + "\x1b[K");
  is_drawn_ = true;
  last_shown_ = now;
}

void status_line::announce(std::string_view text) {
  erase();
  show(printable(text, text.size()) + "\n");
  last_shown_ = std::chrono::steady_clock::now();
}

void status_line::erase() {
  if (is_drawn_) {
    show("\r\x1b[K");
    is_drawn_ = false;
  }
}

std::string printable(std::string_view text, std::size_t limit) {
  std::size_t size = std::min(text.size(), limit);
  const auto is_inside_character = [&] {
    return (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80U;
  };
  while (size > 0 && size < text.size() && is_inside_character()) {
    --size;
  }
  std::string line(text.substr(0, size));
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
  return size < text.size() ? line + "..." : line;
}

} // namespace troupe::transport
