#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "engine/cache/cache_lease.hpp"
#include "engine/types/mlflow_model.hpp"

namespace troupe::transport {

/// The interpreter of an environment that meets these needs. The first call on a machine builds it
/// with `uv`, which may take minutes, and all others wait for that one or find it in the cache. It
/// joins `lease`, and without one is safe from eviction only during the call.
///
/// Call it in the node, since the variables that reach a package index hold secrets. Throws
/// `std::runtime_error` with one line for the user, and soon once asked to stop.
std::filesystem::path python_environment(const engine::python_needs& needs,
                                         const std::stop_token& stop = {},
                                         engine::cache_lease* lease = nullptr);

/// The same for a model that `load_python_predictor` is to run: it adds what that imports.
std::filesystem::path pyfunc_environment(engine::python_needs needs,
                                         const std::stop_token& stop = {},
                                         engine::cache_lease* lease = nullptr);

/// The entry of the cache that `pyfunc_environment` would use, which need not exist.
std::string pyfunc_environment_entry(engine::python_needs needs);

} // namespace troupe::transport
