#pragma once

#include <memory>

#include "engine/ports/predictor.hpp"
#include "engine/types/mlflow_model.hpp"
#include "engine/types/replica.hpp"

namespace troupe::transport {

class interpreter;

/// Starts the interpreter `spec.source.python` as a child, unless it is `started`, and returns once
/// it has loaded the model. Throws `engine::model_error` if the model's own code fails.
std::unique_ptr<engine::predictor> load_python_predictor(
    const engine::replica_spec& spec, const engine::mlflow_model& model,
    std::shared_ptr<interpreter> started = nullptr);

} // namespace troupe::transport
