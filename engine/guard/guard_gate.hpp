#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "engine/types/completion_events.hpp"

namespace troupe::engine {

/// Names a text that awaits a verdict.
struct check_id {
  /// Absent: it is the request's input.
  std::optional<std::uint32_t> choice;
  /// Where its window ends in all that the choice has written.
  std::size_t end = 0;

  auto operator<=>(const check_id&) const = default;
};

struct output_window {
  check_id id;
  std::string text;
};

/// Holds a request's output back until the input, and each window that the output is in, have
/// passed. Deltas and verdicts go in; windows to check and deltas for the client come out.
///
/// A window is the next 160 bytes up to a space, after those of the window before. So the text
/// alone says what is checked, however it came in deltas, and a phrase across a cut is seen whole.
class guard_gate {
public:
  struct terms {
    std::size_t choices = 1;
    bool checks_input = false;
    bool checks_output = false;
  };

  explicit guard_gate(const terms& wanted);

  void add(choice_delta delta);
  /// Verdicts may come in any order.
  void judge(check_id id, bool passes);

  /// The oldest that is still of use.
  std::optional<output_window> take_window();
  /// A choice that is blocked ends with `content_filter`, and nothing of it follows.
  std::vector<choice_delta> take_deltas();

  /// Each choice has had its last delta.
  [[nodiscard]] bool is_over() const { return open_choices_ == 0; }

private:
  struct held_delta {
    choice_delta delta;
    std::size_t end = 0;
  };

  struct open_window {
    std::size_t end = 0;
    std::optional<bool> passes;
  };

  struct lane {
    /// What it has written from `text_start` on.
    std::string text;
    std::size_t text_start = 0;
    std::size_t window_start = 0;
    std::size_t last_cut = 0;
    std::size_t passed = 0;
    std::deque<open_window> windows;
    std::deque<held_delta> held;
    bool has_opened = false;
    bool is_closed = false;

    [[nodiscard]] std::size_t written() const { return text_start + text.size(); }
  };

  void cut(std::uint32_t choice, std::size_t end);
  void release(std::uint32_t choice);
  void block(std::uint32_t choice);
  void emit(choice_delta delta);

  bool checks_output_;
  bool has_input_passed_;
  std::vector<lane> lanes_;
  std::size_t open_choices_;
  std::deque<output_window> windows_;
  std::vector<choice_delta> deltas_;
};

} // namespace troupe::engine
