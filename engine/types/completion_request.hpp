#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/types/picture.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::engine {

/// A conversation for the model's chat template.
struct chat_prompt {
  /// A JSON array of objects, each with `role` and `content` as strings, and perhaps `tool_calls`.
  std::string messages;
  /// A JSON array in the form of OpenAI's chat API, or empty for none.
  std::string tools;
  /// A JSON object of further template variables, or empty for none.
  std::string variables;
  bool add_generation_prompt = true;
  bool continue_final_message = false;
  /// Adds the tokenizer's start token to whatever the template writes.
  bool add_special_tokens = false;
  /// One for each `image_mark` and `video_mark` in `messages`, in their order.
  std::vector<picture> pictures;

  bool operator==(const chat_prompt&) const = default;
};

struct text_prompt {
  std::string text;
  bool add_special_tokens = true;

  bool operator==(const text_prompt&) const = default;
};

/// Ids as the client sent them, not yet checked against the vocabulary.
using token_prompt = std::vector<token_id>;

using prompt_source = std::variant<chat_prompt, text_prompt, token_prompt>;

/// What a request says about sampling. Absent: the model's default.
struct sampling_wishes {
  std::vector<token_bias> logit_bias;
  std::optional<float> repetition_penalty;
  std::optional<float> presence_penalty;
  std::optional<float> frequency_penalty;
  std::optional<float> temperature;
  /// 0 turns it off.
  std::optional<std::uint32_t> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<std::uint64_t> seed;

  bool operator==(const sampling_wishes&) const = default;
};

/// A JSON Schema, and the field of the request that it came in.
struct json_schema {
  std::string text;
  std::string field;

  bool operator==(const json_schema&) const = default;
};

struct callable_tool {
  /// Safe in JSON as it is.
  std::string name;
  json_schema parameters;
  /// Its arguments must fit its parameters, even if the model chooses to call it.
  bool is_strict = false;

  bool operator==(const callable_tool&) const = default;
};

struct tool_wishes {
  std::vector<callable_tool> callable;
  bool needs_call = false;
  bool allows_several = true;

  bool operator==(const tool_wishes&) const = default;
};

/// A request for text, in whatever dialect it came. Its codec has checked all that can be checked
/// without the model.
struct completion_request {
  /// At least one. Choice `c` of prompt `p` has the index `p * choices_per_prompt + c`.
  std::vector<prompt_source> prompts;
  std::uint32_t choices_per_prompt = 1;
  sampling_wishes sampling;
  /// Must fit the context. Absent: the model's default, else `fallback_max_tokens`, else what fits.
  std::optional<std::uint32_t> max_tokens;
  std::optional<std::uint32_t> fallback_max_tokens;
  std::vector<std::string> stop_strings;
  /// These end a choice as the model's own end tokens do, even with `ignore_end_tokens`.
  std::vector<token_id> stop_tokens;
  bool ignore_end_tokens = false;
  bool skip_special_tokens = true;
  /// Present: report each token's log probability, with this many likeliest alternatives.
  std::optional<std::uint32_t> top_logprobs;
  /// Each choice starts with its prompt.
  bool echo = false;
  std::int32_t priority = 0;
  std::string cache_scope;
  /// Requests of one session start alike, and are best served by one replica.
  std::string session;
  tool_wishes tools;
  /// Present: an answer that is no call is JSON that fits it.
  std::optional<json_schema> format;

  bool operator==(const completion_request&) const = default;
};

} // namespace troupe::engine
