#pragma once

#include <string>

#include "transport/dialect/completion_codec.hpp"

namespace troupe::transport::openai {

/// The `completion_decoder` of `/v1/chat/completions`.
decoded_completion decode_chat_completion(std::string body);

} // namespace troupe::transport::openai
