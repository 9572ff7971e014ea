#pragma once

#include <string>
#include <string_view>

#include "engine/types/prediction.hpp"
#include "transport/http/message.hpp"

namespace troupe::transport::mlflow {

/// `{"predictions": ...}`, spelled as MLflow's server spells it.
http::response encode_scoring(const engine::prediction& answer, bool is_bare = false);

/// The answer to `/ping`.
http::response ping_response(bool is_ready);

/// `{"error_code": ..., "message": ...}`.
std::string error_body(http::status code, std::string_view message);

} // namespace troupe::transport::mlflow
