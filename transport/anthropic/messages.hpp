#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "transport/dialect/completion_codec.hpp"

// Anthropic's Messages API.

namespace troupe::transport::anthropic {

decoded_completion decode_request(std::string body);
std::unique_ptr<completion_encoder> make_encoder(const reply_identity& identity, bool is_streamed);

struct count_request {
  std::optional<std::string> model;
  engine::chat_prompt prompt;
};

count_request decode_count(std::string body);
std::string encode_count(std::size_t tokens);

/// An `error_wording`.
std::string error_body(http::status code, std::string_view message);

} // namespace troupe::transport::anthropic
