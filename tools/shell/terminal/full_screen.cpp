#include "tools/shell/terminal/full_screen.hpp"

#include <algorithm>
#include <string>

#include <fmt/core.h>

#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

constexpr char end_of_input = '\x04';

/// One byte, or a whole escape sequence.
std::string read_key() {
  constexpr std::chrono::milliseconds longest_gap(50);
  std::string key(1, read_byte().value_or(end_of_input));
  const auto is_unfinished = [&] {
    return key == "\x1b" || key == "\x1b[" || key == "\x1bO" ||
           (key.starts_with("\x1b[") && key.back() >= '0' && key.back() <= ';');
  };
  while (is_unfinished() && wait_for_input(longest_gap) == wake_reason::input) {
    key += read_byte().value_or(end_of_input);
  }
  return key;
}

/// All but the first line and the footer.
std::ptrdiff_t scrolling_rows(const screen_size& size) {
  return std::max<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(size.rows) - 2, 0);
}

} // namespace

bool full_screen::is_available() {
  return is_terminal(stream::in) && can_draw_on(stream::out);
}

bool full_screen::show(const std::vector<line>& page, std::chrono::milliseconds duration) {
  using std::chrono::steady_clock;
  const auto deadline = steady_clock::now() + duration;
  while (true) {
    draw(page);
    const wake_reason reason = wait_for_input(
        std::chrono::ceil<std::chrono::milliseconds>(deadline - steady_clock::now()));
    if (reason == wake_reason::timeout) {
      return true;
    }
    if (reason == wake_reason::input && !obey_key()) {
      return false;
    }
  }
}

void full_screen::draw(const std::vector<line>& page) {
  const screen_size size = output_size().value_or(screen_size{});
  const std::ptrdiff_t shown = std::min(scrolling_rows(size), std::ssize(page) - 1);
  const std::ptrdiff_t hidden = std::ssize(page) - 1 - shown;
  lines_above_ = std::clamp<std::ptrdiff_t>(lines_above_, 0, hidden);

  std::vector<line> rows{page.front()};
  const auto first = page.begin() + 1 + lines_above_;
  rows.insert(rows.end(), first, first + shown);
  rows.resize(size.rows);
  const std::string scrolling =
      fmt::format("; arrows scroll ({} above, {} below)", lines_above_, hidden - lines_above_);
  rows.back() = {{"q quits" + (hidden > 0 ? scrolling : ""), tone::faint}};

  const bool is_colored = has_color(stream::out);
  std::string frame;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const line fitted = cut(rows[row], size.columns);
    // Erasing from the last column would take the character that stands in it.
    frame += fmt::format("\x1b[{};1H{}{}", row + 1, render(fitted, is_colored),
                         width_of(fitted) < size.columns ? "\x1b[K" : "");
  }
  write_verbatim(frame, stream::out);
}

bool full_screen::obey_key() {
  const std::string key = read_key();
  const std::ptrdiff_t page_rows = scrolling_rows(output_size().value_or(screen_size{}));
  if (key == "j" || key == "\x1b[B" || key == "\x1bOB") {
    ++lines_above_;
  } else if (key == "k" || key == "\x1b[A" || key == "\x1bOA") {
    --lines_above_;
  } else if (key == " " || key == "\x1b[6~") {
    lines_above_ += page_rows;
  } else if (key == "b" || key == "\x1b[5~") {
    lines_above_ -= page_rows;
  }
  return key != "q" && key != "\x1b" && key.back() != end_of_input;
}

} // namespace troupe::tools::shell
