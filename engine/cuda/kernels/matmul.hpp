#pragma once

#include "engine/cuda/kernels/layout.hpp"

namespace troupe::engine::cuda {

/// What an int8 weight of 0 is stored as. Without a sign it takes fewer instructions to widen.
inline constexpr int int8_zero = 128;

/// [outputs][inputs] weights, both of them widths. The matrices of experts follow one another.
struct device_matrix {
  /// bf16, or bytes if it has scales.
  void* values = nullptr;
  /// [outputs][inputs / group_size], or null.
  float* scales = nullptr;
  int outputs = 0;
  int inputs = 0;
};

inline constexpr int narrow_tile_rows = 8;
inline constexpr int wide_tile_rows = 32;

/// A run of the sorted visits that go to one expert.
struct visit_tile {
  int first = 0;
  /// 0: the tile is not needed in this step.
  int rows = 0;
  int expert = 0;
};

/// The products that cuBLAS has no call for: with int8 weights, and with experts that only the
/// device knows of. It is made for few rows, whose time is that of reading the weights.
struct matmul_work {
  device_matrix weights;
  /// [rows / visits_per_input][inputs]
  const bf16* input = nullptr;
  /// [rows][outputs]
  float* output = nullptr;
  int rows = 0;
  /// One of the two above.
  int tile_rows = narrow_tile_rows;
  /// With experts only: the tiles, and the rows of the output in the order of their experts.
  const visit_tile* tiles = nullptr;
  const int* sorted_visits = nullptr;
  int visits_per_input = 1;
};

void multiply_tiles(const matmul_work& work, int tiles, cudaStream_t stream);

/// Writes int8 weights out as bf16.
void widen(const device_matrix& weights, bf16* target, cudaStream_t stream);

} // namespace troupe::engine::cuda
