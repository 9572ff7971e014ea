#pragma once

#include <memory>

#include "engine/ports/predictor.hpp"
#include "engine/types/replica.hpp"

namespace troupe::engine {

/// What a worker of a media pool runs: see `media_job`. Throws `model_error`.
std::unique_ptr<predictor> load_media_predictor(const replica_spec& spec);

} // namespace troupe::engine
