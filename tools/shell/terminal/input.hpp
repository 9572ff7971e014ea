#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace troupe::tools::shell {

/// Ctrl-C. It ends the command, or the line being typed, and never the shell.
class interrupted : public std::runtime_error {
public:
  explicit interrupted(const std::string& message = "interrupted") : std::runtime_error(message) {}
};

/// From here on Ctrl-C throws `interrupted` from the functions below, and a signal that ends or
/// suspends the process first puts the terminal back.
void watch_signals();

void throw_if_interrupted();
/// The terminal has echoed `^C` wherever the cursor was.
void end_interrupted_line();

void pause_for(std::chrono::milliseconds duration);

enum class wake_reason : std::uint8_t {
  /// `read_byte` will not block.
  input,
  /// The terminal has a new size, or the process has been continued.
  redraw,
  timeout,
};

wake_reason wait_for_input(std::optional<std::chrono::milliseconds> timeout = std::nullopt);

/// Of standard input; absent at its end. Nothing is read ahead, since several readers take turns.
std::optional<char> read_byte();
/// Likewise, without its line end.
std::optional<std::string> read_plain_line();

/// While it lives the terminal may be changed. Its end, or a signal, undoes that. One at a time.
class borrowed_terminal {
public:
  enum class use : std::uint8_t {
    /// The borrower sets the modes itself.
    prompt,
    /// The alternate screen, without cursor, echo or line buffering.
    full_screen,
  };

  explicit borrowed_terminal(use purpose);
  borrowed_terminal(const borrowed_terminal&) = delete;
  borrowed_terminal& operator=(const borrowed_terminal&) = delete;
  ~borrowed_terminal();
};

} // namespace troupe::tools::shell
