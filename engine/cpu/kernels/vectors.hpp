#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <type_traits>
#include <utility>

#include "engine/cpu/kernels/layout.hpp"

/// The kernels are written once, as templates over an `Isa` that a file in `isa/` defines and
/// compiles with that instruction set's flags. An `Isa` is local to its file, so that no code built
/// with those flags can be linked in where the CPU lacks them. It derives from `vector_types` and
/// has:
///
///   registers             how many vector registers there are
///   operand               bf16 if it has `dot_pairs`, else float
///   multiply_add          a * b + c
///   dot_pairs, narrow     with bf16 operands: sum + two products a lane; rounding to bf16
///   load_quads, dot_quads sum + four int8 products a lane
///   dot_row_quads         optional: the same, for inputs that meet many weights in a row
///   signed_weights        whether `load_quads` removes the zero point
///   int8_rows             rows of an int8 tile
///   row_lead_bytes        how far a product of one row prefetches ahead of its reads
namespace troupe::engine::cpu {

template <std::size_t count>
struct vector_types {
  static constexpr std::size_t lanes = count;
  // GCC drops a dependent vector size from an alias, but keeps it on a typedef.
  // NOLINTBEGIN(modernize-use-using)
  typedef float floats __attribute__((vector_size(4 * count)));
  typedef std::int32_t ints __attribute__((vector_size(4 * count)));
  typedef std::uint32_t words __attribute__((vector_size(4 * count)));
  typedef std::uint16_t halves __attribute__((vector_size(2 * count)));
  typedef std::int8_t half_bytes __attribute__((vector_size(2 * count)));
  // NOLINTEND(modernize-use-using)
};

/// Calls `body(constant)` with the compile-time constant, from 1 to `limit`, that equals `value`.
template <std::size_t limit, class Body>
[[gnu::always_inline]] inline void with_constant(std::size_t value, const Body& body) {
  if constexpr (limit > 1) {
    if (value < limit) {
      with_constant<limit - 1>(value, body);
      return;
    }
  }
  body(std::integral_constant<std::size_t, limit>{});
}

template <class Isa>
struct vector_math {
  using floats = typename Isa::floats;
  using ints = typename Isa::ints;
  using words = typename Isa::words;
  using halves = typename Isa::halves;
  static constexpr std::size_t lanes = Isa::lanes;

  template <class Value = floats>
  [[gnu::always_inline]] static Value load(const void* source) {
    Value value;
    std::memcpy(&value, source, sizeof value);
    return value;
  }

  template <class Value>
  [[gnu::always_inline]] static void store(void* target, Value value) {
    std::memcpy(target, &value, sizeof value);
  }

  /// Subtracting zero changes no float, so it compiles to the broadcast alone.
  [[gnu::always_inline]] static floats splat(float value) { return value - floats{}; }

  [[gnu::always_inline]] static floats as_floats(words bits) {
    return __builtin_bit_cast(floats, bits);
  }

  [[gnu::always_inline]] static words as_words(floats values) {
    return __builtin_bit_cast(words, values);
  }

  [[gnu::always_inline]] static floats larger(floats a, floats b) { return a > b ? a : b; }

  [[gnu::always_inline]] static floats magnitude(floats values) {
    return as_floats(as_words(values) & 0x7fffffffU);
  }

  [[gnu::always_inline]] static ints lane_indices() {
    return []<std::size_t... lane>(std::index_sequence<lane...>) {
      return ints{lane...};
    }(std::make_index_sequence<lanes>{});
  }

  /// Swaps the lanes whose indices differ in the bit `distance`.
  template <std::size_t distance, class Vector>
  [[gnu::always_inline]] static Vector exchange(Vector values) {
    return [values]<std::size_t... lane>(std::index_sequence<lane...>) {
      return __builtin_shufflevector(values, values, (lane ^ distance)...);
    }(std::make_index_sequence<lanes>{});
  }

  /// Joins all lanes in a fixed tree, and leaves the result in each.
  template <std::size_t distance = lanes / 2, class Vector, class Join>
  [[gnu::always_inline]] static Vector reduce(Vector values, Join join) {
    if constexpr (distance == 0) {
      return values;
    } else {
      return reduce<distance / 2>(join(values, exchange<distance>(values)), join);
    }
  }

  template <class Vector>
  [[gnu::always_inline]] static auto sum(Vector values) {
    return reduce(values, [](Vector a, Vector b) { return a + b; })[0];
  }

  [[gnu::always_inline]] static float maximum(floats values) {
    return reduce(values, [](floats a, floats b) { return larger(a, b); })[0];
  }

  [[gnu::always_inline]] static ints nearest_integer(floats values) {
    return __builtin_bit_cast(
        ints, as_words(values + integer_rounder) - as_words(splat(integer_rounder)));
  }

  /// 2^x for x < 127, within 4e-6 of its value. Exactly 0 below -100, so masked scores vanish and
  /// nothing turns subnormal.
  [[gnu::always_inline]] static floats exp2(floats x) {
    constexpr float ln2 = std::numbers::ln2_v<float>;
    const floats shifted = x + integer_rounder;
    const floats fraction = x - (shifted - integer_rounder);
    // Taylor's series of e^(fraction * ln 2).
    floats power = splat(ln2 * ln2 * ln2 * ln2 * ln2 / 120);
    power = Isa::multiply_add(power, fraction, splat(ln2 * ln2 * ln2 * ln2 / 24));
    power = Isa::multiply_add(power, fraction, splat(ln2 * ln2 * ln2 / 6));
    power = Isa::multiply_add(power, fraction, splat(ln2 * ln2 / 2));
    power = Isa::multiply_add(power, fraction, splat(ln2));
    power = Isa::multiply_add(power, fraction, splat(1));
    const floats scaled = as_floats(as_words(power) + (as_words(shifted) << 23));
    return x < -100.0F ? floats{} : scaled;
  }

  [[gnu::always_inline]] static floats sigmoid(floats x) {
    const floats exponent = x * -std::numbers::log2e_v<float>;
    return 1.0F / (1.0F + exp2(exponent > 100.0F ? splat(100) : exponent));
  }

  static constexpr bool bf16_operands = std::is_same_v<typename Isa::operand, bf16>;

  [[gnu::always_inline]] static halves narrow(floats values) {
    if constexpr (bf16_operands) {
      return Isa::narrow(values);
    } else {
      const words bits = as_words(values);
      return __builtin_convertvector((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16, halves);
    }
  }

  /// A shuffle, because GCC 12 converts a vector of 32 bits to one of 8 lane by lane.
  [[gnu::always_inline]] static auto low_bytes(ints values) {
    const auto bytes =
        __builtin_bit_cast(typename Isa::half_bytes, __builtin_convertvector(values, halves));
    return [bytes]<std::size_t... lane>(std::index_sequence<lane...>) {
      return __builtin_shufflevector(bytes, bytes, (2 * lane)...);
    }(std::make_index_sequence<lanes>{});
  }

  [[gnu::always_inline]] static floats widen(const bf16* values) {
    return as_floats(__builtin_convertvector(load<halves>(values), words) << 16);
  }

  [[gnu::always_inline]] static void store_operands(typename Isa::operand* target, floats values) {
    if constexpr (bf16_operands) {
      store(target, narrow(values));
    } else {
      store(target, values);
    }
  }
};

} // namespace troupe::engine::cpu
