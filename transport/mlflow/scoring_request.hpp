#pragma once

#include <string>
#include <string_view>

#include "engine/types/prediction.hpp"

namespace troupe::transport::mlflow {

struct decoded_scoring {
  engine::prediction_request request;
  /// It has `messages`, `prompt` or `input` at its top, so its reply has no `predictions` either.
  bool is_bare = false;
};

/// Reads the body of `/invocations`, as JSON or CSV by its `Content-Type`. The body has been
/// through `http::to_utf8`. Throws `engine::request_error`, or `http::protocol_error` for another
/// type.
decoded_scoring decode_scoring(std::string body, std::string_view content_type,
                               const engine::signature& model);

/// Whether `decode_scoring` reads bodies of this type.
bool is_scoring_type(std::string_view content_type);

} // namespace troupe::transport::mlflow
