#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/completion/call_reader.hpp"
#include "engine/text/chat_habits.hpp"
#include "engine/types/completion_events.hpp"

namespace troupe::engine {

/// Where a reply's reasoning stands when its prompt ends.
enum class thought_state : std::uint8_t { ruled_out, possible, begun };

/// What a reply may hold beside its answer.
struct reply_markup {
  thought_state thought = thought_state::ruled_out;
  call_format format = call_format::taught;
  /// Empty: nothing is taken for a call.
  std::vector<std::string> tools;
  bool allows_several_calls = true;
};

/// Parts a model's text into reasoning, answer and calls, as early as each is certain. How the text
/// is cut into pieces changes nothing. What only begins like a call is given back as text.
class reply_splitter {
public:
  /// `markup` must outlive it.
  explicit reply_splitter(const reply_markup& markup);

  void push(std::string_view text, choice_delta& delta);
  /// Drops a call that has been opened but not named, for a reply that a limit has cut off there.
  void cut_off();
  void finish(choice_delta& delta);

  [[nodiscard]] std::uint32_t calls() const { return calls_; }
  [[nodiscard]] bool is_thinking() const { return stage_ == stage::thought; }
  /// It has the one call that is allowed, and drops all further text.
  [[nodiscard]] bool is_full() const { return stage_ == stage::full; }

private:
  enum class stage : std::uint8_t {
    before_thought,
    thought,
    before_answer,
    answer,
    before_call,
    call,
    after_call,
    full
  };

  void take(char byte, choice_delta& delta);
  void await_thought(char byte, choice_delta& delta);
  void await_answer(char byte, choice_delta& delta);
  void await_call(char byte, choice_delta& delta);
  void read_call(char byte, choice_delta& delta);
  void leave_call(char byte, choice_delta& delta);
  void begin_call(std::string name, choice_delta& delta);
  /// Passes text on, but holds back blanks and what may become `mark`. True once that has come.
  bool pass_until(std::string_view mark, char byte, std::string& out);
  /// Has `next` read what is held.
  void read_again(stage next, choice_delta& delta);
  void give_back(choice_delta& delta);

  const reply_markup& markup_;
  stage stage_ = stage::before_answer;
  /// Text whose meaning is not certain yet.
  std::string held_;
  /// Within `held_`, where what follows its blanks or its opener begins.
  std::size_t rest_ = 0;
  /// Blanks that come now belong to the markup.
  bool drops_blanks_ = false;
  call_reader reader_;
  bool is_announced_ = false;
  std::uint32_t calls_ = 0;
};

} // namespace troupe::engine
