#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "transport/dialect/completion_codec.hpp"
#include "transport/json/json_field.hpp"

namespace troupe::transport::openai {

/// In one request, over all of its prompts.
inline constexpr std::uint32_t max_choices = 128;
inline constexpr std::size_t max_stop_strings = 32;
inline constexpr std::size_t max_stop_string_bytes = 1024;
inline constexpr std::size_t max_stop_tokens = 256;
inline constexpr std::size_t max_logit_biases = 4096;
inline constexpr std::uint32_t max_top_logprobs = 20;
inline constexpr std::int32_t max_priority = 1000;
inline constexpr std::size_t max_cache_salt_bytes = 1024;

/// Reads the model, sampling, endings and what else all dialects have in common.
decoded_completion read_shared_fields(const json::field& request, std::uint32_t least_max_tokens);

/// The same, for a dialect whose reply has one choice.
decoded_completion read_fields_of_one_choice(const json::field& request);

std::vector<std::string> read_stop_strings(const json::field& stop);

/// An object whose `type` is text, json_object or json_schema. Absent for text.
std::optional<engine::json_schema> read_format(const std::optional<json::field>& format);

/// Absent if the request leaves it out or empty.
std::optional<std::string> read_model(const json::field& request);

bool read_flag(const json::field& object, std::string_view name, bool otherwise = false);

/// Whether a stream is to end with a chunk of usage.
bool read_include_usage(const json::field& request);

} // namespace troupe::transport::openai
