#pragma once

#include "config/endpoint_settings.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::actors {

/// Brings an endpoint's model onto this machine and chooses its runtime, with progress on standard
/// error. Blocks until done. Throws `engine::model_error`.
engine::model_source find_model(const config::endpoint_settings& endpoint);

} // namespace troupe::actors
