#pragma once

#include <memory>

#include "engine/ports/predictor.hpp"
#include "engine/types/mlflow_model.hpp"
#include "engine/types/replica.hpp"

namespace troupe::transport {

/// Starts the interpreter `spec.source.python` as a child, and returns once it has loaded the
/// model. Throws `engine::model_error` if the model's own code fails.
std::unique_ptr<engine::predictor> load_python_predictor(const engine::replica_spec& spec,
                                                         const engine::mlflow_model& model);

} // namespace troupe::transport
