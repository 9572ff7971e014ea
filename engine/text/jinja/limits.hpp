#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

namespace troupe::engine::jinja {

/// A template does not parse, or fails on its input.
class error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A template called `raise_exception` with this text.
class refusal : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A step is one node evaluated, one item visited or made, or `bytes_per_step` of text read or
/// written. So steps bound memory as well as time.
inline constexpr std::size_t max_steps = 20'000'000;
inline constexpr std::size_t bytes_per_step = 32;
/// For any one string, the output included.
inline constexpr std::size_t max_text_bytes = std::size_t{64} << 20U;
/// For values and for brackets and blocks in the source.
inline constexpr std::size_t max_nesting = 128;
/// For the syntax tree, and for evaluation through all calls.
inline constexpr std::size_t max_depth = 512;

/// Counts this thread's steps while it lives. It is reached through the thread because every
/// operation on values spends from it, and none may be able to forget to.
class step_budget {
public:
  step_budget();
  step_budget(const step_budget&) = delete;
  step_budget& operator=(const step_budget&) = delete;
  ~step_budget();
};

/// These throw `error` past a limit.
void spend(std::size_t steps);
void spend_on_text(std::size_t bytes);
void append(std::string& text, std::string_view more);

/// Counts one level of recursion while it lives.
class depth_guard {
public:
  depth_guard(std::size_t& depth, std::size_t limit);
  depth_guard(const depth_guard&) = delete;
  depth_guard& operator=(const depth_guard&) = delete;
  ~depth_guard() { --depth_; }

private:
  std::size_t& depth_;
};

void check_depth(std::size_t depth, std::size_t limit);
void check_text_size(std::size_t bytes);

} // namespace troupe::engine::jinja
