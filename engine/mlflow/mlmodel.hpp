#pragma once

#include <filesystem>

#include "engine/types/mlflow_model.hpp"

namespace troupe::engine {

/// Whether the folder has an `MLmodel` file.
bool is_mlflow_model(const std::filesystem::path& folder);

/// Reads a few small files, and runs none of the model's code. Throws `model_error`.
///
/// A column's shape is `{any}`, and one of arrays, objects or maps has the type `json`.
mlflow_model read_mlmodel(const std::filesystem::path& folder);

/// From `python_env.yaml`, else `conda.yaml`, else `requirements.txt`. Throws `model_error`.
python_needs read_python_needs(const std::filesystem::path& folder);

} // namespace troupe::engine
