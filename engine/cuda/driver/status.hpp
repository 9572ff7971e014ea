#pragma once

#include <stdexcept>

#include <cuda_runtime_api.h>

namespace troupe::engine::cuda {

/// A call to a GPU has failed. After a fault in a kernel every later call of the process does too,
/// so the only way on is a new process.
class device_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Throws `device_error` unless it is success. `action` is like "copying to the GPU".
void check(cudaError_t status, const char* action);

/// For destructors, where a failure only repeats a fault that has been thrown. It is printed.
void check_release(cudaError_t status, const char* action) noexcept;

} // namespace troupe::engine::cuda
