#include "tools/shell/terminal/input.hpp"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <string_view>

#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

using steady_clock = std::chrono::steady_clock;

// The alternate screen, the cursor, and the wrapping of long lines.
constexpr std::string_view enter_full_screen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view leave_full_screen = "\x1b[?7h\x1b[?25h\x1b[?1049l";

// Shared with the signal handlers.
std::atomic<bool> is_interrupted = false;
std::atomic<bool> needs_redraw = false;
std::atomic<bool> is_borrowed = false;
std::atomic<bool> is_full_screen = false;
termios lender_modes{};

void switch_terminal(const termios& modes, std::string_view full_screen_sequence) {
  if (!is_borrowed) {
    return;
  }
  ::tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
  if (is_full_screen) {
    [[maybe_unused]] const ssize_t written =
        ::write(STDOUT_FILENO, full_screen_sequence.data(), full_screen_sequence.size());
  }
}

void set_handler(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_NODEFER | SA_RESTART;
  ::sigaction(number, &action, nullptr);
}

/// Lets the signal do what it does by default, with the terminal as it was found.
void step_aside(int number) {
  const int saved_errno = errno;
  termios own_modes{};
  ::tcgetattr(STDIN_FILENO, &own_modes);
  switch_terminal(lender_modes, leave_full_screen);
  set_handler(number, SIG_DFL);
  static_cast<void>(std::raise(number));
  set_handler(number, step_aside);
  switch_terminal(own_modes, enter_full_screen);
  needs_redraw = true;
  errno = saved_errno;
}

/// Returns whether `descriptor` is readable. Ends early for a signal, also for one that has come
/// since the caller last looked at the flags. A negative descriptor never is.
bool poll_once(int descriptor, steady_clock::duration timeout) {
  sigset_t watched;
  sigset_t usual;
  sigemptyset(&watched);
  sigaddset(&watched, SIGINT);
  sigaddset(&watched, SIGWINCH);
  ::pthread_sigmask(SIG_BLOCK, &watched, &usual);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec limit{seconds.count(), std::chrono::nanoseconds(timeout - seconds).count()};
  pollfd wanted{.fd = descriptor, .events = POLLIN};
  const bool has_signal = is_interrupted || (descriptor >= 0 && needs_redraw);
  const bool is_readable = !has_signal && ::ppoll(&wanted, 1, &limit, &usual) > 0;
  ::pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  throw_if_interrupted();
  return is_readable;
}

steady_clock::duration time_until(steady_clock::time_point deadline) {
  return std::max(deadline - steady_clock::now(), steady_clock::duration::zero());
}

} // namespace

void watch_signals() {
  set_handler(SIGINT, [](int /*number*/) { is_interrupted = true; });
  set_handler(SIGWINCH, [](int /*number*/) { needs_redraw = true; });
  for (const int number : {SIGHUP, SIGQUIT, SIGTERM, SIGPIPE, SIGTSTP}) {
    // What the parent has us ignore, as `nohup` does, stays ignored.
    if (std::signal(number, SIG_IGN) != SIG_IGN) {
      set_handler(number, step_aside);
    }
  }
}

void throw_if_interrupted() {
  if (is_interrupted.exchange(false)) {
    throw interrupted();
  }
}

void end_interrupted_line() {
  if (is_terminal(stream::err)) {
    write_verbatim("\n", stream::err);
  }
}

void pause_for(std::chrono::milliseconds duration) {
  const auto deadline = steady_clock::now() + duration;
  while (steady_clock::now() < deadline) {
    poll_once(-1, time_until(deadline));
  }
}

wake_reason wait_for_input(std::optional<std::chrono::milliseconds> timeout) {
  const auto deadline = timeout ? steady_clock::now() + *timeout : steady_clock::time_point::max();
  while (!poll_once(STDIN_FILENO, time_until(deadline))) {
    if (needs_redraw.exchange(false)) {
      return wake_reason::redraw;
    }
    if (steady_clock::now() >= deadline) {
      return wake_reason::timeout;
    }
  }
  return wake_reason::input;
}

std::optional<char> read_byte() {
  char byte = 0;
  if (TEMP_FAILURE_RETRY(::read(STDIN_FILENO, &byte, 1)) != 1) {
    return std::nullopt;
  }
  return byte;
}

std::optional<std::string> read_plain_line() {
  std::string text;
  while (true) {
    if (wait_for_input() != wake_reason::input) {
      continue;
    }
    const std::optional<char> byte = read_byte();
    if (!byte && text.empty()) {
      return std::nullopt;
    }
    if (!byte || *byte == '\n') {
      break;
    }
    text += *byte;
  }
  if (text.ends_with('\r')) {
    text.pop_back();
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  return text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text;
}

borrowed_terminal::borrowed_terminal(use purpose) {
  is_full_screen = purpose == use::full_screen;
  is_borrowed = ::tcgetattr(STDIN_FILENO, &lender_modes) == 0;
  needs_redraw = false;
  if (is_full_screen) {
    termios modes = lender_modes;
    modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    switch_terminal(modes, enter_full_screen);
  }
}

borrowed_terminal::~borrowed_terminal() {
  switch_terminal(lender_modes, leave_full_screen);
  is_borrowed = false;
}

} // namespace troupe::tools::shell
