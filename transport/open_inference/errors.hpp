#pragma once

#include "engine/types/request_error.hpp"
#include "transport/http/message.hpp"

namespace troupe::transport::open_inference {

/// `{"error": ...}`, with the status and headers of the OpenAI routes.
http::response error_response(const engine::request_error& error);
http::response error_response(const http::protocol_error& error);

} // namespace troupe::transport::open_inference
