#pragma once

#include <filesystem>
#include <stop_token>

#include "engine/types/mlflow_model.hpp"

namespace troupe::transport {

/// The interpreter of an environment that meets these needs. The first call on a machine builds it
/// with `uv`, which may take minutes, and all others wait for that one or find it in the cache.
///
/// Call it in the node, since the variables that reach a package index hold secrets. Throws
/// `std::runtime_error` with one line for the user, and soon once asked to stop.
std::filesystem::path python_environment(const engine::python_needs& needs,
                                         const std::stop_token& stop = {});

/// The same for a model that `load_python_predictor` is to run: it adds what that imports.
std::filesystem::path pyfunc_environment(engine::python_needs needs,
                                         const std::stop_token& stop = {});

} // namespace troupe::transport
