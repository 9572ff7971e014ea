#pragma once

#include <string>
#include <string_view>

#include "engine/types/prediction.hpp"

namespace troupe::transport::mlflow {

/// Reads the body of `/invocations`, as JSON or CSV by its `Content-Type`. The body has been
/// through `http::to_utf8`. Throws `engine::request_error`, or `http::protocol_error` for another
/// type.
engine::prediction_request decode_scoring(std::string body, std::string_view content_type,
                                          const engine::signature& model);

} // namespace troupe::transport::mlflow
