#pragma once

#include "engine/cuda/driver/gpu.hpp"
#include "engine/model/architecture.hpp"
#include "engine/types/replica.hpp"

namespace troupe::engine::cuda {

/// Runs a tiny random model on the GPU and on the CPU, through the kernels that `like` will use.
/// Throws `self_check_error` if they disagree.
void check_against_cpu(const gpu& device, const architecture& like, quantization format);

} // namespace troupe::engine::cuda
