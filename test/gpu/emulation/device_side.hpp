#pragma once

// What a kernel's source takes from nvcc and from primitives.cuh, for the host's compiler.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "test/gpu/emulation/emulated_gpu.hpp"
#include "test/gpu/emulation/grid.hpp"

#define __launch_bounds__(...)
#define TROUPE_UNROLL
#define TROUPE_UNROLL_BY_4

namespace troupe::engine::cuda {

using std::max;
using std::min;

template <class Work>
void launch(void (*kernel)(Work), const launch_shape& shape, Work work, cudaStream_t stream) {
  test::emulation::launch_kernel(
      shape, [=] { kernel(work); }, stream);
}

template <class Contents>
Contents* shared_memory() {
  return static_cast<Contents*>(test::emulation::shared_bytes());
}

inline void __syncthreads() {
  test::emulation::wait_for_block();
}

template <class Value>
Value __shfl_sync(unsigned lanes, Value value, int source) {
  struct exchange {
    Value given;
    int source;
    Value received;
  };
  if (lanes != ~0U) {
    test::emulation::report_misuse("only shuffles of a whole warp are emulated");
  }
  exchange own{value, source % warp_lanes, {}};
  test::emulation::run_in_warp(
      [](const test::emulation::warp_operands& all) {
        for (void* lane : all) {
          auto& each = *static_cast<exchange*>(lane);
          each.received = static_cast<exchange*>(all[each.source])->given;
        }
      },
      &own);
  return own.received;
}

template <class Value>
Value __shfl_xor_sync(unsigned lanes, Value value, int distance) {
  return __shfl_sync(lanes, value, static_cast<int>(threadIdx.x) ^ distance);
}

inline int atomicAdd(int* sum, int value) {
  return (*sum += value) - value;
}

inline float __uint_as_float(std::uint32_t bits) {
  return std::bit_cast<float>(bits);
}

inline std::uint32_t __float_as_uint(float value) {
  return std::bit_cast<std::uint32_t>(value);
}

inline std::uint32_t __byte_perm(std::uint32_t low, std::uint32_t high, std::uint32_t choices) {
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  std::uint32_t result = 0;
  for (int place = 0; place < 4; ++place) {
    result |= (bytes >> (8 * (choices >> (4 * place) & 7)) & 0xff) << (8 * place);
  }
  return result;
}

inline std::uint32_t round_pair(float low, float high) {
  return static_cast<std::uint32_t>(to_bf16(high)) << 16 | static_cast<std::uint32_t>(to_bf16(low));
}

inline float power_of_two(float exponent) {
  return exponent < -126 ? 0 : std::exp2(exponent);
}

void multiply_add(const std::uint32_t (&left)[4], std::uint32_t right_first,
                  std::uint32_t right_second, float (&sums)[4]);
void load_squares(const uint4* row, std::uint32_t (&pairs)[4]);
void load_squares_transposed(const uint4* row, std::uint32_t (&pairs)[4]);

/// The target is NaN from here to `finish_copies`.
void begin_copy(const uint4* source, bool is_wanted, uint4* target);

inline void finish_copies() {
  test::emulation::finish_deferred();
}

} // namespace troupe::engine::cuda
