#include "engine/cuda/kernels/rowwise.hpp"

#include <algorithm>

#include "engine/cuda/kernels/lanes.cuh"

namespace troupe::engine::cuda {
namespace {

__global__ void embed_row(embed_work work) {
  const step_row row = work.rows[blockIdx.x];
  const bf16* input = row.token < 0 ? row_of(work.pictures, -1 - row.token, work.width)
                                    : row_of(work.tokens, row.token, work.width);
  for (int column = 4 * thread_index(); column < work.width; column += 4 * thread_count()) {
    quad four = load_quad(input, column);
    if (work.positions != nullptr) {
      four = four + load_quad(row_of(work.positions, row.position, work.width), column);
    }
    store_quad(four, row_of(work.residual, blockIdx.x, work.width), column);
  }
  for (int pair = thread_index(); pair < work.pairs; pair += thread_count()) {
    const float angle = static_cast<float>(row.position) * work.inverse_frequencies[pair];
    row_of(work.turns, blockIdx.x, work.pairs)[pair] = {work.magnitude * cosf(angle),
                                                        work.magnitude * sinf(angle)};
  }
}

using sums_by_warp = float[warp_lanes];

// A thread writes and scales the same columns. It reads those of others only after a barrier.
__global__ void __launch_bounds__(most_threads) normalize_row(norm_work work) {
  sums_by_warp& by_warp = *shared_memory<sums_by_warp>();
  const int width = width_of(work.size);
  const int first = 4 * thread_index();
  const int stride = 4 * thread_count();
  const int source = work.sources != nullptr ? work.sources[blockIdx.x] : blockIdx.x;
  float* residual = row_of(work.residual, source, width);

  float sum = 0;
  float squares = 0;
  for (int column = first; column < width; column += stride) {
    quad four = load_quad(residual, column);
    if (work.update != nullptr) {
      four = four + load_quad(row_of(work.update, source, width), column) +
             load_quad(work.update_bias, column);
      store_quad(four, residual, column);
    }
    for (const float value : four.values) {
      sum += value;
      squares += value * value;
    }
  }

  float mean = 0;
  if (work.kind == norm_kind::layer) {
    mean = across_block(sum, sum_of{}, by_warp) / work.size;
    squares = 0;
    for (int column = thread_index(); column < work.size; column += thread_count()) {
      squares += (residual[column] - mean) * (residual[column] - mean);
    }
  }
  const float variance = across_block(squares, sum_of{}, by_warp) / work.size;
  const float gain = 1 / sqrtf(variance + work.epsilon);

  for (int column = first; column < width; column += stride) {
    quad four = load_quad(residual, column);
    const quad scale = load_quad(work.scale, column);
    TROUPE_UNROLL
    for (int index = 0; index < 4; ++index) {
      four.values[index] = (four.values[index] - mean) * gain * scale.values[index];
    }
    store_quad(four + load_quad(work.bias, column), row_of(work.output, blockIdx.x, width), column);
  }
}

__device__ float sigmoid(float value) {
  return 1 / (1 + power_of_two(-log2_of_e * value));
}

// (1 + tanh(x)) / 2 is sigmoid(2x).
__device__ float gelu(float value) {
  constexpr float root_of_8_over_pi = 1.595769122F;
  return value * sigmoid(root_of_8_over_pi * (value + (0.044715F * value * value * value)));
}

__global__ void activate_columns(activation_work work) {
  const int column = 4 * static_cast<int>((blockIdx.y * blockDim.x) + threadIdx.x);
  if (column >= work.width) {
    return;
  }
  const bool is_gated = work.kind == feed_forward_kind::gated_silu;
  const float* input = row_of(work.input, blockIdx.x, is_gated ? 2 * work.width : work.width);
  quad four = load_quad(input, column) + load_quad(work.bias, column);
  if (is_gated) {
    const quad up =
        load_quad(input, work.width + column) + load_quad(work.bias, work.width + column);
    TROUPE_UNROLL
    for (int index = 0; index < 4; ++index) {
      four.values[index] *= sigmoid(four.values[index]) * up.values[index];
    }
  } else {
    for (float& value : four.values) {
      value = gelu(value);
    }
  }
  store_quad(four, row_of(work.output, blockIdx.x, work.width), column);
}

} // namespace

void embed(const embed_work& work, int rows, cudaStream_t stream) {
  launch(embed_row, {dim3(rows), std::min(threads_for(work.width / 4), 256)}, work, stream);
}

void add_and_normalize(const norm_work& work, int rows, cudaStream_t stream) {
  launch(normalize_row, {dim3(rows), threads_for(width_of(work.size) / 4), sizeof(sums_by_warp)},
         work, stream);
}

void activate(const activation_work& work, int rows, cudaStream_t stream) {
  const int threads = std::min(threads_for(work.width / 4), 256);
  launch(activate_columns, {dim3(rows, divide_up(work.width / 4, threads)), threads}, work, stream);
}

} // namespace troupe::engine::cuda
