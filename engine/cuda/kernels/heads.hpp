#pragma once

#include "engine/cuda/kernels/layout.hpp"

namespace troupe::engine::cuda {

/// All that lies between the projection and attention: bias, the norm of each head, the rotation,
/// and the writing of keys and values to their page.
struct heads_work {
  const step_row* rows = nullptr;
  head_counts shape;
  /// [rows][projected_width]: the heads of queries, keys and values, with no padding between them.
  const float* projected = nullptr;
  int projected_width = 0;
  /// [projected_width], or null.
  const float* bias = nullptr;
  /// [head size] each, or null.
  const float* query_scale = nullptr;
  const float* key_scale = nullptr;
  float epsilon = 0;
  /// [rows][head size / 2], or null.
  const float2* turns = nullptr;
  /// [rows][heads][head width]
  bf16* queries = nullptr;
  layer_pages pages;
};

void finish_heads(const heads_work& work, int rows, cudaStream_t stream);

} // namespace troupe::engine::cuda
