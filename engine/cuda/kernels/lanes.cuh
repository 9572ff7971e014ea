#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "engine/cuda/kernels/layout.hpp"
#include "engine/cuda/kernels/primitives.cuh"

namespace troupe::engine::cuda {

inline constexpr unsigned all_lanes = 0xffffffff;
inline constexpr int most_threads = 1024;
inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float log2_of_e = 1.442695041F; // NOLINT(modernize-use-std-numbers)

__device__ inline int thread_index() {
  return static_cast<int>(threadIdx.x);
}

__device__ inline int thread_count() {
  return static_cast<int>(blockDim.x);
}

__device__ inline int lane_index() {
  return thread_index() % warp_lanes;
}

__device__ inline int warp_index() {
  return thread_index() / warp_lanes;
}

/// Whole warps, and one thread for each of `items` as far as a block goes.
constexpr int threads_for(int items) {
  return items < most_threads ? divide_up(items, warp_lanes) * warp_lanes : most_threads;
}

struct sum_of {
  template <class Value>
  __device__ Value operator()(Value left, Value right) const {
    return left + right;
  }
};

struct larger_of {
  template <class Value>
  __device__ Value operator()(Value left, Value right) const {
    return left < right ? right : left;
  }

  __device__ float operator()(float left, float right) const { return fmaxf(left, right); }
};

struct smaller_of {
  template <class Value>
  __device__ Value operator()(Value left, Value right) const {
    return left < right ? left : right;
  }
};

/// Each run of `Lanes` lanes gets the result for its own values.
template <int Lanes = warp_lanes, class Value, class Combine>
__device__ Value across_lanes(Value value, Combine combine) {
  TROUPE_UNROLL
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(all_lanes, value, distance));
  }
  return value;
}

/// Every thread of the block gets the same result. `by_warp` is in shared memory.
template <class Value, class Combine>
__device__ Value across_block(Value value, Combine combine, Value (&by_warp)[warp_lanes]) {
  value = across_lanes(value, combine);
  if (lane_index() == 0) {
    by_warp[warp_index()] = value;
  }
  __syncthreads();
  value = by_warp[0];
  for (int warp = 1; warp < thread_count() / warp_lanes; ++warp) {
    value = combine(value, by_warp[warp]);
  }
  __syncthreads();
  return value;
}

/// What a thread moves in one access.
struct alignas(16) quad {
  float values[4];
};

/// Zeros if `row` is null.
__device__ inline quad load_quad(const float* row, int column) {
  return row != nullptr ? *reinterpret_cast<const quad*>(row + column) : quad{};
}

__device__ inline quad load_quad(const bf16* row, int column) {
  const uint2 pairs = *reinterpret_cast<const uint2*>(row + column);
  return {__uint_as_float(pairs.x << 16), __uint_as_float(pairs.x & 0xffff0000),
          __uint_as_float(pairs.y << 16), __uint_as_float(pairs.y & 0xffff0000)};
}

__device__ inline void store_quad(const quad& four, float* row, int column) {
  *reinterpret_cast<quad*>(row + column) = four;
}

__device__ inline void store_quad(const quad& four, bf16* row, int column) {
  *reinterpret_cast<uint2*>(row + column) = {round_pair(four.values[0], four.values[1]),
                                             round_pair(four.values[2], four.values[3])};
}

__device__ inline quad operator+(quad left, const quad& right) {
  TROUPE_UNROLL
  for (int index = 0; index < 4; ++index) {
    left.values[index] += right.values[index];
  }
  return left;
}

__device__ inline bf16 rounded(float value) {
  return static_cast<bf16>(round_pair(value, 0));
}

/// A value and its index as one number, which is higher for a higher value, and among equal values
/// for a lower index. NaN counts as minus infinity. No rank is 0 or `top_rank`.
using rank = unsigned long long;

inline constexpr rank top_rank = ~rank{0};

__device__ inline float without_nan(float value) {
  return fmaxf(value, -infinity);
}

// Adding zero turns -0 into +0. Negative floats order backwards, so their bits are flipped.
__device__ inline rank rank_of(float value, int index) {
  const std::uint32_t bits = __float_as_uint(without_nan(value) + 0.0F);
  const std::uint32_t ordered = bits >> 31 != 0 ? ~bits : bits | 0x80000000;
  return rank{ordered} << 32 | ~static_cast<std::uint32_t>(index);
}

__device__ inline int index_of(rank ranked) {
  return static_cast<int>(~static_cast<std::uint32_t>(ranked));
}

/// Of `values[first]`, `values[first + stride]` and so on. 0 if none is below `bound`.
template <class Values>
__device__ rank best_below(rank bound, const Values& values, int count, int first, int stride) {
  rank best = 0;
  TROUPE_UNROLL_BY_4
  for (int index = first; index < count; index += stride) {
    const rank ranked = rank_of(values[index], index);
    best = ranked < bound && ranked > best ? ranked : best;
  }
  return best;
}

} // namespace troupe::engine::cuda
