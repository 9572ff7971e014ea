#include "engine/cpu/kernels/instantiate.hpp"
#include "engine/cpu/kernels/isa/avx512_base.hpp"
#include "engine/cpu/kernels/isa/kernel_sets.hpp"

namespace troupe::engine::cpu {
namespace {

struct avx512_bf16 : avx512_base<avx512_bf16> {
  using operand = bf16;

  static floats dot_pairs(floats sums, words left, words right) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    return sums;
  }

  static halves narrow(floats values) {
    return __builtin_bit_cast(halves, _mm512_cvtneps_pbh(values));
  }
};

} // namespace

constinit const kernel_set avx512_bf16_kernels = instantiate<avx512_bf16>("avx512-bf16");

} // namespace troupe::engine::cpu
