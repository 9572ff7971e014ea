#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace troupe::engine {

struct spelled_logprob {
  /// The token's own bytes, which may be part of a character.
  std::string bytes;
  float logprob = 0;

  bool operator==(const spelled_logprob&) const = default;
};

struct spelled_token {
  std::string bytes;
  /// Absent for the first token of an echoed prompt, which nothing predicts.
  std::optional<float> logprob;
  /// Likeliest first.
  std::vector<spelled_logprob> alternatives;
  /// Characters of the choice's text that come before it.
  std::size_t text_offset = 0;

  bool operator==(const spelled_token&) const = default;
};

enum class choice_end : std::uint8_t { end_token, stop_string, length, tool_calls, content_filter };

/// What is new in one call of a tool. A call is over once anything else follows.
struct call_delta {
  /// Among the choice's calls.
  std::uint32_t index = 0;
  /// In the call's first delta, and in no other.
  std::string name;
  /// The next part of a JSON object.
  std::string arguments;

  bool operator==(const call_delta&) const = default;
};

/// What is new in one choice.
struct choice_delta {
  std::uint32_t choice = 0;
  /// In the choice's first delta, and in no other.
  bool opens = false;
  /// Whole characters, each.
  std::string reasoning;
  std::string text;
  std::vector<call_delta> calls;
  /// If log probabilities were asked for: the tokens whose text has now been given.
  std::vector<spelled_token> tokens;
  /// In the choice's last delta, and in no other.
  std::optional<choice_end> end;
  /// The one that has ended it, if any has.
  std::string stop_string;

  bool operator==(const choice_delta&) const = default;
};

struct token_usage {
  /// Each prompt counts once, however many choices it has.
  std::uint64_t prompt_tokens = 0;
  /// The part of `prompt_tokens` that came from the cache.
  std::uint64_t cached_tokens = 0;
  std::uint64_t completion_tokens = 0;
  /// The part of `completion_tokens` that was drawn while the model thought aloud.
  std::uint64_t reasoning_tokens = 0;

  bool operator==(const token_usage&) const = default;
};

} // namespace troupe::engine
