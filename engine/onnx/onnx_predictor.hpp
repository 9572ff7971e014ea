#pragma once

#include <memory>

#include "engine/ports/predictor.hpp"
#include "engine/types/replica.hpp"

namespace troupe::engine {

/// Ahead of a model, which otherwise does it. Throws `model_error`.
void load_onnx_runtime();

/// Loads `spec.source.file`. If `spec.source.folder` holds an `MLmodel`, it takes and gives what
/// MLflow's ONNX flavor does. Throws `model_error`.
std::unique_ptr<predictor> load_onnx_predictor(const replica_spec& spec);

} // namespace troupe::engine
