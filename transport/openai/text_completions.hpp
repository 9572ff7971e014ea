#pragma once

#include <string>

#include "transport/dialect/completion_codec.hpp"

namespace troupe::transport::openai {

/// The `completion_decoder` of `/v1/completions`.
decoded_completion decode_text_completion(std::string body);

} // namespace troupe::transport::openai
