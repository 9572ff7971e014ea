#pragma once

#include <string>
#include <string_view>

#include "transport/http/message.hpp"

namespace troupe::transport::open_inference {

/// `{"error": ...}`, whatever the status.
std::string error_body(http::status code, std::string_view message);

} // namespace troupe::transport::open_inference
