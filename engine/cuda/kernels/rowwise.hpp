#pragma once

#include "engine/cuda/kernels/layout.hpp"
#include "engine/model/architecture.hpp"

namespace troupe::engine::cuda {

/// Begins the residual stream, and computes each row's rotation once for all layers.
struct embed_work {
  const step_row* rows = nullptr;
  /// [vocabulary][width]
  const bf16* tokens = nullptr;
  /// [context][width], or null.
  const bf16* positions = nullptr;
  int width = 0;
  /// [pairs]
  const float* inverse_frequencies = nullptr;
  /// 0 without rotary positions.
  int pairs = 0;
  float magnitude = 1;
  /// [rows][width]
  float* residual = nullptr;
  /// [rows][pairs] of cosine and sine.
  float2* turns = nullptr;
  /// [picture tokens][width]
  const bf16* pictures = nullptr;
};

void embed(const embed_work& work, int rows, cudaStream_t stream);

/// Adds a block's output to the residual stream, and normalizes that for the next block.
struct norm_work {
  /// [rows][width]
  float* residual = nullptr;
  /// [rows][width], or null.
  const float* update = nullptr;
  /// [width], or null.
  const float* update_bias = nullptr;
  /// The row that each row of `output` is made from, no two the same. Null: its own.
  const int* sources = nullptr;
  norm_kind kind = norm_kind::rms;
  float epsilon = 0;
  int size = 0;
  /// [width]
  const float* scale = nullptr;
  /// [width], or null.
  const float* bias = nullptr;
  bf16* output = nullptr;
};

void add_and_normalize(const norm_work& work, int rows, cudaStream_t stream);

struct activation_work {
  feed_forward_kind kind = feed_forward_kind::gated_silu;
  /// [rows][width], or with gates [rows][2][width], the gates first.
  const float* input = nullptr;
  /// Like a row of `input`, or null.
  const float* bias = nullptr;
  int width = 0;
  /// [rows][width]
  bf16* output = nullptr;
};

void activate(const activation_work& work, int rows, cudaStream_t stream);

} // namespace troupe::engine::cuda
