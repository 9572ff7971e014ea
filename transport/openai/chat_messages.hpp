#pragma once

#include <cstddef>

#include "engine/types/completion_request.hpp"
#include "transport/json/json_field.hpp"

namespace troupe::transport::openai {

inline constexpr std::size_t max_messages = 16384;
inline constexpr std::size_t max_content_parts = 1024;

/// Reads `messages` into the form that chat templates expect, with the fields that steer the
/// template.
engine::chat_prompt read_chat_prompt(const json::field& request);

} // namespace troupe::transport::openai
