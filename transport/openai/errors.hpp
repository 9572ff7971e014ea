#pragma once

#include <string>
#include <string_view>

#include "engine/types/request_error.hpp"
#include "transport/http/message.hpp"

namespace troupe::transport::openai {

/// A 429 or 503 says when to try again.
http::response error_response(const engine::request_error& error);
http::response error_response(const http::protocol_error& error);
http::response error_response(http::status http_status, std::string_view code,
                              std::string_view message);

/// OpenAI's clients take a stream that merely stops for a success, and raise on this event.
std::string error_event(const engine::request_error& error);

} // namespace troupe::transport::openai
