#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "transport/http/message.hpp"

// CORS. An origin is allowed if it is listed, or if "*" is.

namespace troupe::transport::http {

/// For any reply to that request. Empty if no origin is allowed at all.
std::vector<header> cross_origin_headers(const request& from, std::span<const std::string> allowed);

/// The answer to a browser that asks ahead of its request, but for those headers. Absent for any
/// other request. Throws `protocol_error` for an origin that is not allowed.
std::optional<response> answer_preflight(const request& from, std::span<const std::string> allowed);

} // namespace troupe::transport::http
