#pragma once

#include <string>
#include <utility>

#include "engine/machine/shared_library.hpp"

namespace troupe::engine::cuda {

/// One of NVIDIA's, from the system or else from the toolkit of the build.
struct shared_library : engine::shared_library {
  shared_library(std::string file, const std::string& need)
      : engine::shared_library(std::move(file), need, TROUPE_CUDA_LIBRARIES) {}
};

} // namespace troupe::engine::cuda
