#pragma once

#include <memory>

#include "engine/device/executor.hpp"

namespace troupe::engine::cuda {

/// The grant's memory is that of the GPU, and the pool takes all that is left of it. Throws
/// `model_error`, also for a GPU that fails the self-check, and `device_error`, as its steps do.
std::unique_ptr<executor> load_cuda_executor(const replica_spec& spec, int gpu_index);

} // namespace troupe::engine::cuda
