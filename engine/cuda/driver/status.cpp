#include "engine/cuda/driver/status.hpp"

#include <cstdio>
#include <string>

namespace troupe::engine::cuda {

void check(cudaError_t status, const char* action) {
  if (status != cudaSuccess) {
    throw device_error(std::string("CUDA has failed in ") + action + ": " +
                       cudaGetErrorString(status));
  }
}

void check_release(cudaError_t status, const char* action) noexcept {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "CUDA has failed in %s: %s\n", action, cudaGetErrorString(status));
  }
}

} // namespace troupe::engine::cuda
