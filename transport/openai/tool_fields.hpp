#pragma once

#include <optional>
#include <string>

#include "transport/dialect/chat_builder.hpp"

namespace troupe::transport::openai {

/// Reads `tools`, `tool_choice` and `parallel_tool_calls`. A function's fields may be in the tool
/// itself, as the Responses API has them, or in its `function`.
void read_tools(const json::field& request, chat_builder& chat);

/// JSON text, from a string that holds it or from an object.
std::string read_arguments(const std::optional<json::field>& arguments);

} // namespace troupe::transport::openai
