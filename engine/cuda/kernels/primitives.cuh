#pragma once

// All that the kernels use of PTX, and of syntax that only nvcc reads. Another compiler has to be
// given the same functions beforehand.
#ifdef __CUDACC__

#include <cstdint>

#include "engine/cuda/driver/status.hpp"
#include "engine/cuda/kernels/launch_shape.hpp"

#define TROUPE_UNROLL _Pragma("unroll")
#define TROUPE_UNROLL_BY_4 _Pragma("unroll 4")

namespace troupe::engine::cuda {

template <class Work>
void launch(void (*kernel)(Work), const launch_shape& shape, Work work, cudaStream_t stream) {
  void* arguments[] = {&work};
  check(
      cudaLaunchKernel(kernel, shape.blocks, shape.threads, arguments, shape.shared_bytes, stream),
      "launching a kernel");
}

/// The `shared_bytes` of the launch.
template <class Contents>
__device__ Contents* shared_memory() {
  extern __shared__ uint4 storage[];
  return reinterpret_cast<Contents*>(storage);
}

/// Two bf16 in a word.
__device__ inline std::uint32_t round_pair(float low, float high) {
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ inline float power_of_two(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

/// A warp adds left[16][16] * right[16][8] to sums[16][8]. With r = lane / 4 and c = lane % 4 * 2,
/// and pairs of bf16 that run along the inner dimension, a lane holds:
///   left:  [r][c..], [r + 8][c..], [r][c + 8..], [r + 8][c + 8..]
///   right: [c..][r], [c + 8..][r]
///   sums:  [r][c], [r][c + 1], [r + 8][c], [r + 8][c + 1]
__device__ inline void multiply_add(const std::uint32_t (&left)[4], std::uint32_t right_first,
                                    std::uint32_t right_second, float (&sums)[4]) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_first),
        "r"(right_second));
}

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// A warp loads four squares of [8][8] bf16 from shared memory. Each lane names row lane % 8 of
/// square lane / 8, and gets [r][c..] of every square.
__device__ inline void load_squares(const uint4* row, std::uint32_t (&pairs)[4]) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(shared_address(row))
               : "memory");
}

/// The same, but it gets [c..][r].
__device__ inline void load_squares_transposed(const uint4* row, std::uint32_t (&pairs)[4]) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(shared_address(row))
               : "memory");
}

/// Begins a copy from global to shared memory. Unless `is_wanted`, it writes zeros instead.
__device__ inline void begin_copy(const uint4* source, bool is_wanted, uint4* target) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(target)), "l"(__cvta_generic_to_global(source)),
                 "r"(is_wanted ? 16 : 0)
               : "memory");
}

/// Of this thread. Others see them only after a barrier.
__device__ inline void finish_copies() {
  asm volatile("cp.async.wait_all;" : : : "memory");
}

} // namespace troupe::engine::cuda

#endif
