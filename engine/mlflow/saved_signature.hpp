#pragma once

#include "engine/mlflow/yaml_value.hpp"
#include "engine/types/signature.hpp"

namespace troupe::engine {

/// From a whole `MLmodel` file, which holds it as JSON within YAML. Throws `model_error`.
signature read_saved_signature(const yaml_value& mlmodel);

} // namespace troupe::engine
