#pragma once

#include <string_view>

#include "transport/json/json_field.hpp"

namespace troupe::transport::openai {

/// Throws for a field of OpenAI's, vLLM's or llama.cpp's API that would change the answer and is
/// not built, unless its value asks for nothing.
void refuse_unbuilt_fields(const json::field& request);

/// Throws "'PATH' is VALUE, which is not supported; WAY_OUT."
[[noreturn]] void refuse_unbuilt(const json::field& value, std::string_view way_out);

} // namespace troupe::transport::openai
