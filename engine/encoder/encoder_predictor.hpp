#pragma once

#include <memory>

#include "engine/ports/predictor.hpp"
#include "engine/types/replica.hpp"

namespace troupe::engine {

/// Runs `spec.source.file` on the rows that an `encoder_model` makes, and gives the outputs that
/// `encoder_task` lists. A batch is padded to its longest row. Throws `model_error`.
std::unique_ptr<predictor> load_encoder_predictor(const replica_spec& spec);

} // namespace troupe::engine
