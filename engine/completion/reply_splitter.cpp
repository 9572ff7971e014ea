#include "engine/completion/reply_splitter.hpp"
#include "config/words.hpp"

#include <algorithm>
#include <utility>

namespace troupe::engine {
namespace {

/// From an opener to its call's brace, which leaves room for a name and an id.
constexpr std::size_t longest_call_head = 192;

bool is_blank(char byte) {
  return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

} // namespace

reply_splitter::reply_splitter(const reply_markup& markup) : markup_(markup) {
  if (markup.thought == thought_state::possible) {
    stage_ = stage::before_thought;
  } else if (markup.thought == thought_state::begun) {
    stage_ = stage::thought;
    drops_blanks_ = true;
  }
}

void reply_splitter::push(std::string_view text, choice_delta& delta) {
  if (stage_ == stage::answer && markup_.tools.empty()) {
    delta.text += text;
    return;
  }
  for (const char byte : text) {
    take(byte, delta);
  }
}

void reply_splitter::cut_off() {
  const bool is_in_call = stage_ == stage::before_call || stage_ == stage::call;
  if (is_in_call && markup_.format != call_format::llama3) {
    held_.clear();
  }
}

void reply_splitter::finish(choice_delta& delta) {
  if (stage_ == stage::thought) {
    delta.reasoning += rest_ < held_.size() ? held_ : "";
  } else if (stage_ != stage::after_call) {
    delta.text += held_;
  }
  held_.clear();
}

void reply_splitter::take(char byte, choice_delta& delta) {
  if (drops_blanks_ && is_blank(byte)) {
    return;
  }
  drops_blanks_ = false;
  switch (stage_) {
    case stage::before_thought:
      await_thought(byte, delta);
      break;
    case stage::thought:
      if (pass_until(marks::close_thought, byte, delta.reasoning)) {
        held_.clear();
        rest_ = 0;
        stage_ = stage::before_answer;
        drops_blanks_ = true;
      }
      break;
    case stage::before_answer:
      await_answer(byte, delta);
      break;
    case stage::answer:
      if (markup_.tools.empty() || markup_.format == call_format::llama3) {
        delta.text += byte;
      } else if (pass_until(opener_of(markup_.format), byte, delta.text)) {
        rest_ = held_.size();
        stage_ = stage::before_call;
      }
      break;
    case stage::before_call:
      await_call(byte, delta);
      break;
    case stage::call:
      read_call(byte, delta);
      break;
    case stage::after_call:
      leave_call(byte, delta);
      break;
    case stage::full:
      break;
  }
}

void reply_splitter::await_thought(char byte, choice_delta& delta) {
  rest_ += rest_ == held_.size() && is_blank(byte) ? 1 : 0;
  held_ += byte;
  const std::string_view start = std::string_view(held_).substr(rest_);
  if (start == marks::open_thought) {
    held_.clear();
    rest_ = 0;
    stage_ = stage::thought;
    drops_blanks_ = true;
  } else if (!marks::open_thought.starts_with(start)) {
    read_again(stage::before_answer, delta);
  }
}

void reply_splitter::await_answer(char byte, choice_delta& delta) {
  const bool may_be_call = !markup_.tools.empty() && markup_.format == call_format::llama3;
  if (may_be_call && byte == '{') {
    begin_call({}, delta);
    return;
  }
  held_ += byte;
  if (!may_be_call || !is_blank(byte)) {
    read_again(stage::answer, delta);
  }
}

void reply_splitter::await_call(char byte, choice_delta& delta) {
  if (byte != '{') {
    held_ += byte;
    if (held_.size() - rest_ > longest_call_head) {
      give_back(delta);
    }
    return;
  }
  const std::string_view head = config::trimmed(std::string_view(held_).substr(rest_));
  if (head.empty() || head == "[") {
    begin_call({}, delta);
  } else if (head.ends_with(marks::mistral_arguments) && !head.starts_with('[')) {
    begin_call(std::string(config::trimmed(head.substr(0, head.find('[')))), delta);
  } else {
    held_ += byte;
    give_back(delta);
  }
}

void reply_splitter::begin_call(std::string name, choice_delta& delta) {
  reader_ = call_reader(std::move(name));
  is_announced_ = false;
  stage_ = stage::call;
  read_call('{', delta);
}

// After an opener even an unknown name is a call, which the client can tell the model is wrong.
void reply_splitter::read_call(char byte, choice_delta& delta) {
  const bool is_over = reader_.push(byte) == call_reader::verdict::over;
  if (!is_announced_) {
    held_ += byte;
    const std::string& name = reader_.name();
    const bool is_other_json =
        markup_.format == call_format::llama3 &&
        (reader_.is_odd() || (!name.empty() && std::ranges::count(markup_.tools, name) == 0));
    if (is_other_json || (name.empty() && is_over)) {
      give_back(delta);
      return;
    }
    if (name.empty()) {
      return;
    }
    held_.clear();
    rest_ = 0;
    is_announced_ = true;
    delta.calls.push_back({.index = calls_++, .name = name});
  }
  if (const std::string arguments = reader_.take_arguments(); !arguments.empty()) {
    if (delta.calls.empty()) {
      delta.calls.push_back({.index = calls_ - 1});
    }
    delta.calls.back().arguments += arguments;
  }
  if (is_over) {
    stage_ = markup_.allows_several_calls ? stage::after_call : stage::full;
  }
}

void reply_splitter::leave_call(char byte, choice_delta& delta) {
  if (held_.empty() && (is_blank(byte) || byte == ',' || byte == ';' || byte == ']')) {
    return;
  }
  if (held_.empty() && byte == '{') {
    begin_call({}, delta);
    return;
  }
  held_ += byte;
  if (held_ == marks::close_call) {
    held_.clear();
  } else if (!marks::close_call.starts_with(held_)) {
    read_again(stage::answer, delta);
  }
}

bool reply_splitter::pass_until(std::string_view mark, char byte, std::string& out) {
  // No mark has a blank, or its own first character again.
  if (rest_ < held_.size() && byte != mark[held_.size() - rest_]) {
    out += std::exchange(held_, {});
    rest_ = 0;
  }
  const bool is_in_mark = byte == mark[held_.size() - rest_];
  held_ += byte;
  if (is_blank(byte)) {
    ++rest_;
  } else if (!is_in_mark) {
    out += std::exchange(held_, {});
    rest_ = 0;
  }
  return held_.size() - rest_ == mark.size();
}

void reply_splitter::read_again(stage next, choice_delta& delta) {
  stage_ = next;
  rest_ = 0;
  for (const char byte : std::exchange(held_, {})) {
    take(byte, delta);
  }
}

void reply_splitter::give_back(choice_delta& delta) {
  delta.text += std::exchange(held_, {});
  rest_ = 0;
  stage_ = stage::answer;
}

} // namespace troupe::engine
