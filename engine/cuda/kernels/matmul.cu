#include "engine/cuda/kernels/matmul.hpp"

#include "engine/cuda/kernels/lanes.cuh"

// Weights go from global memory straight into the registers of a tensor-core product. A sum does
// not depend on the order of its terms, so a lane takes whichever 16 inputs of a group it can load
// at once, of weights and of rows alike, and nothing is shuffled.

namespace troupe::engine::cuda {
namespace {

constexpr int matmul_warps = 8;
constexpr int matmul_threads = matmul_warps * warp_lanes;

/// 16 bf16 in pairs, and what to multiply them by.
struct lane_share {
  std::uint32_t pairs[8];
  float scale;
};

__device__ lane_share load_share(const bf16* first_eight, int distance) {
  const uint4 low = *reinterpret_cast<const uint4*>(first_eight);
  const uint4 high = *reinterpret_cast<const uint4*>(first_eight + distance);
  return {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}, 1};
}

/// The byte becomes the last bits of 2^23, which spares the slow unit for conversions.
__device__ float integer_at(std::uint32_t bytes, int index) {
  return __uint_as_float(__byte_perm(bytes, 0x4b000000, 0x7650 + index)) - (0x1p23F + int8_zero);
}

struct bf16_weights {
  static __device__ lane_share of_row(const bf16* row, int group) {
    return load_share(row + (group * group_size) + (lane_index() % 4 * 8), 32);
  }

  static __device__ lane_share of_matrix(const device_matrix& matrix, int output, int group) {
    return of_row(row_of(static_cast<const bf16*>(matrix.values), output, matrix.inputs), group);
  }
};

struct int8_weights {
  static __device__ lane_share of_row(const bf16* row, int group) {
    return load_share(row + (group * group_size) + (lane_index() % 4 * 16), 8);
  }

  // The upper half of such a small integer is all of it.
  static __device__ lane_share of_matrix(const device_matrix& matrix, int output, int group) {
    const uint4 bytes = row_of(static_cast<const uint4*>(matrix.values), output,
                               matrix.inputs / 16)[(4 * group) + (lane_index() % 4)];
    const std::uint32_t words[] = {bytes.x, bytes.y, bytes.z, bytes.w};
    lane_share share;
    share.scale = row_of(matrix.scales, output, matrix.inputs / group_size)[group];
    TROUPE_UNROLL
    for (int pair = 0; pair < 8; ++pair) {
      const float low = integer_at(words[pair / 2], pair % 2 * 2);
      const float high = integer_at(words[pair / 2], (pair % 2 * 2) + 1);
      share.pairs[pair] = __byte_perm(__float_as_uint(low), __float_as_uint(high), 0x7632);
    }
    return share;
  }
};

/// Adds one group of 16 outputs by 8 rows. A lane has the outputs lane / 4 and 8 more.
__device__ __forceinline__ void add_group(const lane_share (&weights)[2], const lane_share& row,
                                          float (&sums)[4]) {
  float unscaled[4] = {};
  TROUPE_UNROLL
  for (int pair = 0; pair < 8; pair += 2) {
    const std::uint32_t left[4] = {weights[0].pairs[pair], weights[1].pairs[pair],
                                   weights[0].pairs[pair + 1], weights[1].pairs[pair + 1]};
    multiply_add(left, row.pairs[pair], row.pairs[pair + 1], unscaled);
  }
  TROUPE_UNROLL
  for (int index = 0; index < 4; ++index) {
    sums[index] += weights[index / 2].scale * unscaled[index];
  }
}

/// The padding puts the sums of a warp's lanes into different banks.
template <int Outputs, int Rows>
using warp_sums = float[matmul_warps][Rows][Outputs + 4];

/// A block has the outputs blockIdx.y of the tile blockIdx.x, so blocks that read the same weights
/// run together. Its warps take turns at groups.
template <class Weights, int Outputs, int Rows>
__global__ void __launch_bounds__(matmul_threads) multiply_tile(matmul_work work) {
  const int first_row = static_cast<int>(blockIdx.x) * Rows;
  const visit_tile tile = work.tiles != nullptr
                              ? work.tiles[blockIdx.x]
                              : visit_tile{first_row, min(Rows, work.rows - first_row), 0};
  if (tile.rows == 0) {
    return;
  }
  const auto visit_of = [&](int row) {
    return work.tiles != nullptr ? work.sorted_visits[tile.first + row] : tile.first + row;
  };
  const device_matrix& matrix = work.weights;
  const int first_output = static_cast<int>(blockIdx.y) * Outputs;
  const int own_output = (tile.expert * matrix.outputs) + first_output + (lane_index() / 4);
  const bf16* rows[Rows / 8];
  TROUPE_UNROLL
  for (int run = 0; run < Rows / 8; ++run) {
    const int visit = visit_of(min((8 * run) + (lane_index() / 4), tile.rows - 1));
    rows[run] = row_of(work.input, visit / work.visits_per_input, matrix.inputs);
  }

  float sums[Rows / 8][Outputs / 16][4] = {};
  TROUPE_UNROLL_BY_4
  for (int group = warp_index(); group < matrix.inputs / group_size; group += matmul_warps) {
    lane_share weights[Outputs / 16][2];
    TROUPE_UNROLL
    for (int run = 0; run < Outputs / 8; ++run) {
      weights[run / 2][run % 2] = Weights::of_matrix(matrix, own_output + (8 * run), group);
    }
    TROUPE_UNROLL
    for (int run = 0; run < Rows / 8; ++run) {
      const lane_share row = Weights::of_row(rows[run], group);
      TROUPE_UNROLL
      for (int part = 0; part < Outputs / 16; ++part) {
        add_group(weights[part], row, sums[run][part]);
      }
    }
  }

  warp_sums<Outputs, Rows>& by_warp = *shared_memory<warp_sums<Outputs, Rows>>();
  TROUPE_UNROLL
  for (int run = 0; run < Rows / 8; ++run) {
    TROUPE_UNROLL
    for (int index = 0; index < Outputs / 4; ++index) {
      const int row = (8 * run) + (lane_index() % 4 * 2) + (index % 2);
      const int output = (index / 2 * 8) + (lane_index() / 4);
      by_warp[warp_index()][row][output] = sums[run][index / 4][index % 4];
    }
  }
  __syncthreads();
  for (int index = thread_index(); index < tile.rows * Outputs; index += matmul_threads) {
    const int row = index / Outputs;
    const int output = index % Outputs;
    float sum = 0;
    for (const auto& of_warp : by_warp) {
      sum += of_warp[row][output];
    }
    row_of(work.output, visit_of(row), matrix.outputs)[first_output + output] = sum;
  }
}

template <class Weights, int Outputs, int Rows>
void launch_tiles(const matmul_work& work, int tiles, cudaStream_t stream) {
  launch(multiply_tile<Weights, Outputs, Rows>,
         {dim3(tiles, work.weights.outputs / Outputs), matmul_threads,
          sizeof(warp_sums<Outputs, Rows>)},
         work, stream);
}

template <class Weights>
void launch_tiles(const matmul_work& work, int tiles, cudaStream_t stream) {
  if (work.tile_rows == narrow_tile_rows) {
    launch_tiles<Weights, 16, narrow_tile_rows>(work, tiles, stream);
  } else {
    launch_tiles<Weights, 32, wide_tile_rows>(work, tiles, stream);
  }
}

struct widen_work {
  device_matrix weights;
  bf16* target;
};

constexpr int weights_per_widener = 8;

__global__ void widen_eight(widen_work work) {
  const std::size_t index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  const uint2 bytes = static_cast<const uint2*>(work.weights.values)[index];
  const float scale = work.weights.scales[index / (group_size / weights_per_widener)];
  const auto pair_at = [&](std::uint32_t word, int first) {
    return round_pair(scale * integer_at(word, first), scale * integer_at(word, first + 1));
  };
  reinterpret_cast<uint4*>(work.target)[index] = {pair_at(bytes.x, 0), pair_at(bytes.x, 2),
                                                  pair_at(bytes.y, 0), pair_at(bytes.y, 2)};
}

} // namespace

void multiply_tiles(const matmul_work& work, int tiles, cudaStream_t stream) {
  if (work.weights.scales != nullptr) {
    launch_tiles<int8_weights>(work, tiles, stream);
  } else {
    launch_tiles<bf16_weights>(work, tiles, stream);
  }
}

// Both widths are multiples of 64, so the blocks come out even.
void widen(const device_matrix& weights, bf16* target, cudaStream_t stream) {
  const std::size_t count = static_cast<std::size_t>(weights.outputs) * weights.inputs;
  launch(widen_eight, {dim3(count / weights_per_widener / matmul_threads), matmul_threads},
         widen_work{weights, target}, stream);
}

} // namespace troupe::engine::cuda
