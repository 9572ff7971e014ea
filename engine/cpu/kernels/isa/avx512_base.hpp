#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#include "engine/cpu/kernels/vectors.hpp"

namespace troupe::engine::cpu {

/// What the instruction sets from AVX-512 VNNI upwards share. `Isa` is the one deriving from this,
/// which makes these functions local to its file.
template <class Isa>
struct avx512_base : vector_types<16> { // NOLINT(bugprone-crtp-*): none is ever constructed.
  static constexpr std::size_t registers = 32;
  static constexpr std::size_t int8_rows = 6;
  /// A prefetch costs a Zen 5 about 6% of its decode.
  static constexpr std::size_t row_lead_bytes = 0;
  static constexpr bool signed_weights = false;

  static floats multiply_add(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }

  static __m512i load_quads(const std::uint8_t* quads) { return _mm512_loadu_si512(quads); }

  /// In assembly because GCC 12 copies the sums to another register around each intrinsic.
  static ints dot_quads(ints sums, ints inputs, __m512i weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
    return sums;
  }
};

} // namespace troupe::engine::cpu
