#pragma once

#include "engine/cuda/driver/gpu.hpp"
#include "engine/model/architecture.hpp"
#include "engine/types/replica.hpp"

namespace troupe::test {

/// Medians, of whole steps as the host sees them.
struct model_timing {
  double prefill_seconds = 0;
  /// Of the same prefill's products alone, in bf16 on cuBLAS.
  double product_seconds = 0;
  double product_operations = 0;
  /// Of one stream after that prompt, and the weights and KV that its step has to read.
  double decode_seconds = 0;
  double decode_bytes = 0;
};

/// With random weights. All layers must be dense, gated and alike.
model_timing time_model(const engine::cuda::gpu& device, const engine::architecture& shape,
                        engine::quantization format, std::uint32_t prompt_tokens);

} // namespace troupe::test
