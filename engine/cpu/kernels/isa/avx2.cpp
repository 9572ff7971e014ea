#include <immintrin.h>

#include "engine/cpu/kernels/instantiate.hpp"
#include "engine/cpu/kernels/isa/kernel_sets.hpp"

namespace troupe::engine::cpu {
namespace {

struct avx2 : vector_types<8> {
  using operand = float;
  static constexpr std::size_t registers = 16;
  static constexpr std::size_t int8_rows = 4;
  static constexpr std::size_t row_lead_bytes = 512;
  static constexpr bool signed_weights = true;

  /// In assembly because GCC 12 moves a tile's sums between registers, and then runs out of them.
  static floats multiply_add(floats a, floats b, floats c) {
    asm("vfmadd231ps %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
    return c;
  }

  static __m256i load_quads(const std::uint8_t* quads) {
    return __builtin_bit_cast(__m256i, vector_math<avx2>::load<words>(quads) ^ 0x80808080U);
  }

  /// `maddubs` wants one side unsigned and saturates at 16 bits. Moving the weights' signs to the
  /// inputs keeps both sides within 127, where it is exact.
  static ints dot_quads(ints sums, ints inputs, __m256i weights) {
    const __m256i signed_inputs = _mm256_sign_epi8(__builtin_bit_cast(__m256i, inputs), weights);
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(weights), signed_inputs);
    return sums + __builtin_bit_cast(ints, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }

  /// With the sides exchanged, one row takes the magnitude only of its inputs, and only once.
  static ints dot_row_quads(ints sums, ints row, __m256i columns) {
    return dot_quads(sums, __builtin_bit_cast(ints, columns), __builtin_bit_cast(__m256i, row));
  }
};

} // namespace

constinit const kernel_set avx2_kernels = instantiate<avx2>("avx2");

} // namespace troupe::engine::cpu
