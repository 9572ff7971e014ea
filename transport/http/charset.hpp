#pragma once

#include <string>
#include <string_view>

namespace troupe::transport::http {

/// Converts a body that is in UTF-16, by its byte order mark or its `Content-Type`, or that the
/// latter calls Latin-1 or Windows-1252. Any other comes back as it is. Throws `protocol_error`.
std::string to_utf8(std::string body, std::string_view content_type);

} // namespace troupe::transport::http
