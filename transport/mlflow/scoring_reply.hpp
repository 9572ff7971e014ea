#pragma once

#include "engine/types/prediction.hpp"
#include "engine/types/request_error.hpp"
#include "transport/http/message.hpp"

namespace troupe::transport::mlflow {

/// `{"predictions": ...}`, spelled as MLflow's server spells it.
http::response encode_scoring(const engine::prediction& answer);

/// The answer to `/ping`.
http::response ping_response(bool is_ready);

/// `{"error_code": ..., "message": ...}`, with the status and headers of the OpenAI routes.
http::response error_response(const engine::request_error& error);
http::response error_response(const http::protocol_error& error);

} // namespace troupe::transport::mlflow
