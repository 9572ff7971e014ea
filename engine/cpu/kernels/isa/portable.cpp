#include "engine/cpu/kernels/instantiate.hpp"
#include "engine/cpu/kernels/isa/kernel_sets.hpp"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

namespace troupe::engine::cpu {
namespace {

/// The 128-bit vectors that every 64-bit CPU has.
struct portable : vector_types<4> {
  using operand = float;
  using shorts = std::int16_t __attribute__((vector_size(16)));
  static constexpr std::size_t int8_rows = 4;
  static constexpr std::size_t row_lead_bytes = 512;
  static constexpr bool signed_weights = true;

#ifdef __aarch64__
  static constexpr std::size_t registers = 32;

  static floats multiply_add(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
#else
  static constexpr std::size_t registers = 16;

  static floats multiply_add(floats a, floats b, floats c) { return (a * b) + c; }
#endif

  static words load_quads(const std::uint8_t* quads) {
    return vector_math<portable>::load<words>(quads) ^ 0x80808080U;
  }

  /// Two products of at most 127 * 127 fit 16 bits.
  static ints dot_quads(ints sums, ints inputs, words weights) {
    const auto even = [](auto quads) { return __builtin_bit_cast(shorts, quads << 8) >> 8; };
    const auto odd = [](auto quads) { return __builtin_bit_cast(shorts, quads) >> 8; };
    const auto pairs =
        __builtin_bit_cast(ints, (even(inputs) * even(weights)) + (odd(inputs) * odd(weights)));
    return sums + ((pairs << 16) >> 16) + (pairs >> 16);
  }
};

} // namespace

constinit const kernel_set portable_kernels = instantiate<portable>("portable");

} // namespace troupe::engine::cpu
