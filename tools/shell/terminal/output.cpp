#include "tools/shell/terminal/output.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

namespace troupe::tools::shell {

bool is_terminal(stream which) {
  return ::isatty(static_cast<int>(which)) == 1;
}

bool can_draw_on(stream which) {
  const char* kind = std::getenv("TERM");
  return is_terminal(which) && (kind == nullptr || std::string_view(kind) != "dumb");
}

bool has_color(stream which) {
  const char* refusal = std::getenv("NO_COLOR");
  return can_draw_on(which) && (refusal == nullptr || *refusal == '\0');
}

std::optional<screen_size> output_size() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) {
    return std::nullopt;
  }
  // A terminal that nobody has told its size reports zeros.
  if (size.ws_col == 0 || size.ws_row == 0) {
    size = {.ws_row = 24, .ws_col = 80};
  }
  return screen_size{size.ws_col, size.ws_row};
}

void print(const line& fragments, stream to) {
  write_verbatim(render(fragments, has_color(to)) + '\n', to);
}

void print(const std::vector<line>& lines, stream to) {
  const bool is_colored = has_color(to);
  std::string text;
  for (const line& each : lines) {
    text += render(each, is_colored) + '\n';
  }
  write_verbatim(text, to);
}

void print_text(std::string_view text, stream to) {
  write_verbatim(visible_lines(text), to);
}

void remark(std::string_view text, tone look) {
  print(line{{std::string(text), look}}, stream::err);
}

void write_verbatim(std::string_view bytes, stream to) {
  while (!bytes.empty()) {
    const ssize_t written =
        TEMP_FAILURE_RETRY(::write(static_cast<int>(to), bytes.data(), bytes.size()));
    if (written < 0 && to == stream::err) {
      return;
    }
    if (written < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    }
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

} // namespace troupe::tools::shell
