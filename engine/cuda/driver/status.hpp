#pragma once

#include <cuda_runtime_api.h>

#include "engine/types/failures.hpp"

namespace troupe::engine::cuda {

/// Throws `device_error` unless it is success. `action` is like "copying to the GPU".
void check(cudaError_t status, const char* action);

/// For destructors, where a failure only repeats a fault that has been thrown. It is printed.
void check_release(cudaError_t status, const char* action) noexcept;

} // namespace troupe::engine::cuda
