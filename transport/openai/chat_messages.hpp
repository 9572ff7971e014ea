#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "engine/types/completion_request.hpp"
#include "transport/dialect/chat_builder.hpp"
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

/// A string, or an array of parts, whose texts are joined.
chat_content read_content(const json::field& content);
/// The same, where no picture may stand.
std::string read_text(const json::field& content);

} // namespace troupe::transport::openai
