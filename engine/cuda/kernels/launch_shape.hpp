#pragma once

#include <cstddef>

#include <cuda_runtime_api.h>

namespace troupe::engine::cuda {

struct launch_shape {
  dim3 blocks;
  int threads = 0;
  std::size_t shared_bytes = 0;
};

} // namespace troupe::engine::cuda
