#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "engine/cpu/kernels/kernel_set.hpp"
#include "engine/cpu/kernels/vectors.hpp"

namespace troupe::engine::cpu {

/// The most rows of a tile that is `vectors` wide. A quarter of the registers holds operands.
template <class Isa>
constexpr std::size_t tile_rows(std::size_t vectors) {
  return Isa::registers * 3 / 4 / vectors;
}

/// The widest tile of `rows` rows that fits the registers and divides `columns`, in vectors.
template <class Isa>
constexpr std::size_t tile_vectors(std::size_t rows, std::size_t columns) {
  std::size_t vectors = columns / Isa::lanes;
  while (vectors > 2 && (rows * vectors) + std::min(rows, vectors) + 1 > Isa::registers) {
    vectors /= 2;
  }
  return vectors;
}

/// Sums that stay in registers for the length of a product. The loops are unrolled so that they
/// can.
template <class Isa, std::size_t rows, std::size_t vectors>
struct tile {
  using math = vector_math<Isa>;
  using floats = typename Isa::floats;
  using words = typename Isa::words;
  using operand = typename Isa::operand;
  static constexpr std::size_t columns = vectors * Isa::lanes;

  floats sums[rows][vectors];

  [[gnu::always_inline]] tile() {
    each([&](std::size_t row, std::size_t vector) { sums[row][vector] = floats{}; });
  }

  /// The shorter side is the inner one, since its operands have to stay in registers too.
  template <class Body>
  [[gnu::always_inline, gnu::flatten]] static void each(const Body& body) {
    constexpr std::size_t longer = std::max(rows, vectors);
    constexpr std::size_t shorter = std::min(rows, vectors);
#pragma GCC unroll 16
    for (std::size_t outer = 0; outer < longer; ++outer) {
#pragma GCC unroll 16
      for (std::size_t inner = 0; inner < shorter; ++inner) {
        rows < vectors ? body(inner, outer) : body(outer, inner);
      }
    }
  }

  /// Adds the products of two neighbouring inputs. `left` points at them in [rows][group_size], and
  /// `right` is [columns][2]. A `mask` of 0xffff zeroes the second of each pair in `right`.
  [[gnu::always_inline]] void add_pair(const operand* left, const bf16* right,
                                       std::uint32_t mask = ~0U) {
    add_pair_of(left, [&](std::size_t vector) {
      return math::template load<words>(right + (vector * Isa::lanes * 2)) & mask;
    });
  }

  /// The same, where `pairs(vector)` loads the right side.
  template <class Pairs>
  [[gnu::always_inline]] void add_pair_of(const operand* left, const Pairs& pairs) {
    if constexpr (math::bf16_operands) {
      each([&](std::size_t row, std::size_t vector) {
        const words pair = words{} + math::template load<std::uint32_t>(left + (row * group_size));
        sums[row][vector] = Isa::dot_pairs(sums[row][vector], pair, pairs(vector));
      });
    } else {
      each([&](std::size_t row, std::size_t vector) {
        sums[row][vector] =
            Isa::multiply_add(math::splat(left[row * group_size]),
                              math::as_floats(pairs(vector) << 16), sums[row][vector]);
      });
      each([&](std::size_t row, std::size_t vector) {
        sums[row][vector] =
            Isa::multiply_add(math::splat(left[(row * group_size) + 1]),
                              math::as_floats(pairs(vector) & 0xffff0000U), sums[row][vector]);
      });
    }
  }

  [[gnu::always_inline]] void load(float_rows input) {
    each([&](std::size_t row, std::size_t vector) {
      sums[row][vector] = math::load(input[row] + (vector * Isa::lanes));
    });
  }

  [[gnu::always_inline]] void store(float_rows output) const {
    each([&](std::size_t row, std::size_t vector) {
      math::store(output[row] + (vector * Isa::lanes), sums[row][vector]);
    });
  }
};

} // namespace troupe::engine::cpu
