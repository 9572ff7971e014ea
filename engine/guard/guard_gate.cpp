#include "engine/guard/guard_gate.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "engine/text/unicode.hpp"

namespace troupe::engine {
namespace {

constexpr std::size_t shortest_window = 160;
/// For scripts without spaces.
constexpr std::size_t longest_window = 200;

/// Absent until there is enough of the text to tell.
std::optional<std::size_t> length_of_window(std::string_view fresh) {
  const std::size_t space = fresh.substr(0, longest_window).find_first_of(" \n", shortest_window);
  if (space != std::string_view::npos) {
    return space;
  }
  if (fresh.size() <= longest_window) {
    return std::nullopt;
  }
  std::size_t length = longest_window;
  while (!unicode::starts_character(fresh[length])) {
    --length;
  }
  return length;
}

} // namespace

guard_gate::guard_gate(const terms& wanted)
    : checks_output_(wanted.checks_output),
      has_input_passed_(!wanted.checks_input),
      lanes_(wanted.choices),
      open_choices_(wanted.choices) {}

void guard_gate::add(choice_delta delta) {
  const std::uint32_t choice = delta.choice;
  lane& own = lanes_.at(choice);
  if (own.is_closed) {
    return;
  }
  if (checks_output_) {
    own.text.append(delta.reasoning).append(delta.text);
    for (const call_delta& call : delta.calls) {
      own.text.append(call.name.empty() ? "" : " " + call.name + " ").append(call.arguments);
    }
    while (const auto length =
               length_of_window(std::string_view(own.text).substr(own.last_cut - own.text_start))) {
      cut(choice, own.last_cut + *length);
    }
    if (delta.end && own.last_cut < own.written()) {
      cut(choice, own.written());
    }
    own.text.erase(0, own.window_start - own.text_start);
    own.text_start = own.window_start;
  }
  own.held.push_back({std::move(delta), own.written()});
  release(choice);
}

void guard_gate::judge(check_id id, bool passes) {
  if (!id.choice) {
    has_input_passed_ = passes;
    for (std::uint32_t choice = 0; choice < lanes_.size(); ++choice) {
      passes ? release(choice) : block(choice);
    }
    return;
  }
  std::deque<open_window>& windows = lanes_.at(*id.choice).windows;
  if (const auto found = std::ranges::find(windows, id.end, &open_window::end);
      found != windows.end()) {
    found->passes = passes;
    release(*id.choice);
  }
}

std::optional<output_window> guard_gate::take_window() {
  while (!windows_.empty()) {
    output_window next = std::move(windows_.front());
    windows_.pop_front();
    if (!lanes_[next.id.choice.value()].is_closed) {
      return next;
    }
  }
  return std::nullopt;
}

std::vector<choice_delta> guard_gate::take_deltas() {
  return std::exchange(deltas_, {});
}

void guard_gate::cut(std::uint32_t choice, std::size_t end) {
  lane& own = lanes_[choice];
  windows_.push_back(
      {{choice, end}, own.text.substr(own.window_start - own.text_start, end - own.window_start)});
  own.windows.push_back({end});
  own.window_start = std::exchange(own.last_cut, end);
}

void guard_gate::release(std::uint32_t choice) {
  lane& own = lanes_[choice];
  if (!has_input_passed_) {
    return;
  }
  for (; !own.windows.empty() && own.windows.front().passes == true; own.windows.pop_front()) {
    own.passed = own.windows.front().end;
  }
  for (; !own.held.empty() && own.held.front().end <= own.passed; own.held.pop_front()) {
    emit(std::move(own.held.front().delta));
  }
  if (!own.windows.empty() && own.windows.front().passes == false) {
    block(choice);
  }
}

void guard_gate::block(std::uint32_t choice) {
  lane& own = lanes_[choice];
  own.held.clear();
  own.windows.clear();
  if (!own.is_closed) {
    emit({.choice = choice, .opens = !own.has_opened, .end = choice_end::content_filter});
  }
}

void guard_gate::emit(choice_delta delta) {
  lane& own = lanes_[delta.choice];
  own.has_opened = true;
  own.is_closed = delta.end.has_value();
  open_choices_ -= own.is_closed ? 1 : 0;
  deltas_.push_back(std::move(delta));
}

} // namespace troupe::engine
