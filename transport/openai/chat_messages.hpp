#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "engine/types/completion_request.hpp"
#include "transport/json/json_field.hpp"

namespace troupe::transport::openai {

inline constexpr std::size_t max_messages = 16384;
inline constexpr std::size_t max_content_parts = 1024;

struct decoded_chat {
  engine::chat_prompt prompt;
  engine::tool_wishes tools;
};

/// Reads `messages`, the tools, and the fields that steer the chat template.
decoded_chat read_chat(const json::field& request);

/// "system", "user" or "assistant".
std::string_view read_role(const json::field& role);

/// A string, or an array of text parts, which are joined.
std::string read_content(const json::field& content);

} // namespace troupe::transport::openai
