#pragma once

#include <cstddef>
#include <string>

#include "transport/http/message.hpp"

namespace troupe::transport::http {

/// Takes the body out of a request and undoes its `Content-Encoding`: gzip, deflate or none. This
/// can take long, so it is not for the I/O thread. Throws `protocol_error`, also when the result
/// would be over `limit_bytes`.
std::string decode_body(request& from, std::size_t limit_bytes);

} // namespace troupe::transport::http
