#pragma once

#include <array>
#include <span>
#include <string_view>

#include "transport/json/json_field.hpp"

namespace troupe::transport::openai {

struct unbuilt_field {
  std::string_view name;
  /// Values that ask for nothing, as compact JSON. Null always is one.
  std::array<std::string_view, 2> harmless;
};

void refuse_fields(const json::field& request, std::span<const unbuilt_field> fields);

/// For a plain completion.
void refuse_fields_of_chats(const json::field& request);

/// Throws for a field of OpenAI's, vLLM's or llama.cpp's API that would change the answer and is
/// not built, unless its value asks for nothing.
void refuse_unbuilt_fields(const json::field& request);

/// Throws "'PATH' is VALUE, which is not supported; WAY_OUT."
[[noreturn]] void refuse_unbuilt(const json::field& value, std::string_view way_out);

} // namespace troupe::transport::openai
