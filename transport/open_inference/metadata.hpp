#pragma once

#include <string_view>

#include "engine/types/signature.hpp"
#include "transport/http/message.hpp"

namespace troupe::transport::open_inference {

/// `GET /v2`.
http::response server_metadata(std::string_view version);

/// `GET /v2/models/NAME`. `platform` is the runtime's name.
http::response model_metadata(std::string_view name, std::string_view platform,
                              const engine::signature& model);

/// `GET /v2/health/live`, `/v2/health/ready` and `/v2/models/NAME/ready`.
http::response liveness();
http::response readiness(bool is_ready);
http::response model_readiness(std::string_view name, bool is_ready);

} // namespace troupe::transport::open_inference
