#include "engine/text/jinja/limits.hpp"

#include <optional>

#include <fmt/core.h>

namespace troupe::engine::jinja {
namespace {

std::optional<std::size_t>& steps_left() {
  thread_local std::optional<std::size_t> left;
  return left;
}

} // namespace

step_budget::step_budget() {
  steps_left() = max_steps;
}

step_budget::~step_budget() {
  steps_left().reset();
}

void spend(std::size_t steps) {
  std::optional<std::size_t>& left = steps_left();
  if (!left) {
    return;
  }
  if (steps > *left) {
    throw error(fmt::format("it takes more than the limit of {} steps", max_steps));
  }
  *left -= steps;
}

void spend_on_text(std::size_t bytes) {
  spend(1 + bytes / bytes_per_step);
}

void append(std::string& text, std::string_view more) {
  check_text_size(text.size() + more.size());
  spend_on_text(more.size());
  text += more;
}

depth_guard::depth_guard(std::size_t& depth, std::size_t limit) : depth_(depth) {
  check_depth(depth_ + 1, limit);
  ++depth_;
}

void check_depth(std::size_t depth, std::size_t limit) {
  if (depth > limit) {
    throw error(fmt::format("it nests deeper than the limit of {} levels", limit));
  }
}

void check_text_size(std::size_t bytes) {
  if (bytes > max_text_bytes) {
    throw error(
        fmt::format("it makes a text of {} bytes, and the limit is {}", bytes, max_text_bytes));
  }
}

} // namespace troupe::engine::jinja
