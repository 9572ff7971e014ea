#include "engine/cuda/driver/status.hpp"

#include <cstdio>
#include <string>

namespace troupe::engine::cuda {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) {
    return;
  }
  const std::string message =
      std::string("CUDA has failed in ") + action + ": " + cudaGetErrorString(status);
  if (status == cudaErrorMemoryAllocation) {
    throw device_memory_error(message);
  }
  throw device_error(message);
}

void check_release(cudaError_t status, const char* action) noexcept {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "CUDA has failed in %s: %s\n", action, cudaGetErrorString(status));
  }
}

} // namespace troupe::engine::cuda
