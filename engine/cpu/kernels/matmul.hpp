#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/cpu/kernels/kernel_set.hpp"
#include "engine/cpu/kernels/tile.hpp"

namespace troupe::engine::cpu {

/// Where a tile lies within a `product`, whose first row is row 0.
struct tile_place {
  std::size_t row = 0;
  std::size_t panel = 0;
  /// Within the panel.
  std::size_t column = 0;
};

/// Draws the next panel into the L2 cache at the pace at which the tiles use up this one, so that
/// memory stays busy while they compute.
struct lookahead {
  const std::byte* next = nullptr;
  std::size_t step = 0;

  [[gnu::always_inline]] void advance() {
    __builtin_prefetch(next, 0, 2);
    next += step;
  }
};

template <class Isa>
struct matmul {
  using math = vector_math<Isa>;
  using floats = typename Isa::floats;
  using ints = typename Isa::ints;
  static constexpr std::size_t lanes = Isa::lanes;

  /// Finishes `lanes` outputs of one row.
  [[gnu::always_inline]] static void finish(const product& work, tile_place place, floats sums) {
    if (work.weights.bias != nullptr) {
      sums += math::load(work.weights.bias + (place.panel * panel_columns) + place.column);
    }
    float* output =
        work.output[place.row] + ((place.panel - work.panels.first) * panel_columns) + place.column;
    math::store(output, work.accumulate ? math::load(output) + sums : sums);
  }

  template <std::size_t rows, std::size_t vectors>
  [[gnu::always_inline]] static void finish(const product& work, tile_place place,
                                            const tile<Isa, rows, vectors>& result) {
    // A copy, or each store would oblige the compiler to read the fields again.
    const product own = work;
    result.each([&](std::size_t row, std::size_t vector) {
      finish(own, {place.row + row, place.panel, place.column + (vector * lanes)},
             result.sums[row][vector]);
    });
  }

  template <class Weights>
  [[gnu::always_inline]] static const Weights* panel_of(const product& work, std::size_t panel) {
    return reinterpret_cast<const Weights*>(work.weights.data) + (panel * work.weights.groups);
  }

  template <class Value>
  [[gnu::always_inline]] static const Value* row_of(const product& work, std::size_t row) {
    return reinterpret_cast<const Value*>(work.input.values) +
           ((work.rows.first + row) * group_size);
  }

  // The tiles are kept out of line: inlined into their caller, GCC spills their sums.

  struct in_bf16 {
    static constexpr std::size_t max_rows = tile_rows<Isa>(2);
    static constexpr std::size_t steps_per_group = group_size / 2;

    static constexpr std::size_t vectors_for(std::size_t rows) {
      return tile_vectors<Isa>(rows, panel_columns);
    }

    template <std::size_t rows, std::size_t vectors>
    [[gnu::noinline, gnu::flatten]] static void run(const product& work, tile_place place,
                                                    lookahead ahead) {
      const auto* weights = panel_of<bf16_weights>(work, place.panel);
      const auto* input = row_of<typename Isa::operand>(work, place.row);
      tile<Isa, rows, vectors> result;
      for (std::size_t group = 0; group < work.weights.groups; ++group) {
        for (std::size_t pair = 0; pair < steps_per_group; ++pair) {
          ahead.advance();
          result.add_pair(input + (2 * pair), weights[group].pairs[pair][place.column]);
        }
        input += work.input.rows * group_size;
      }
      finish(work, place, result);
    }
  };

  struct in_int8 {
    static constexpr std::size_t max_rows = Isa::int8_rows;
    static constexpr std::size_t steps_per_group = group_size / 4;

    static constexpr std::size_t vectors_for(std::size_t rows) {
      return tile_vectors<Isa>(2 * rows, panel_columns);
    }

    /// A group's dot products are exact integers, which are then scaled and summed as floats.
    template <std::size_t rows, std::size_t vectors>
    [[gnu::noinline, gnu::flatten]] static void run(const product& work, tile_place place,
                                                    lookahead ahead) {
      const auto* weights = panel_of<int8_weights>(work, place.panel);
      const auto* input = row_of<std::int8_t>(work, place.row);
      const group_scale* scales = work.input.scales + work.rows.first + place.row;
      tile<Isa, rows, vectors> result;
      for (std::size_t group = 0; group < work.weights.groups; ++group) {
        ints dots[rows][vectors];
        result.each([&](std::size_t row, std::size_t vector) {
          dots[row][vector] = ints{} + (Isa::signed_weights ? 0 : scales[row].offset);
        });
        for (std::size_t quad = 0; quad < steps_per_group; ++quad) {
          ahead.advance();
          result.each([&](std::size_t row, std::size_t vector) {
            const auto* left = input + (row * group_size) + (4 * quad);
            const auto* right = weights[group].quads[quad][place.column + (vector * lanes)];
            dots[row][vector] =
                Isa::dot_quads(dots[row][vector], ints{} + math::template load<std::int32_t>(left),
                               Isa::load_quads(right));
          });
        }
        result.each([&](std::size_t row, std::size_t vector) {
          const floats scale =
              math::widen(weights[group].scales + place.column + (vector * lanes)) *
              scales[row].scale;
          result.sums[row][vector] = Isa::multiply_add(
              __builtin_convertvector(dots[row][vector], floats), scale, result.sums[row][vector]);
        });
        input += work.input.rows * group_size;
        scales += work.input.rows;
      }
      finish(work, place, result);
    }
  };

  /// Covers the product with tiles of nearly equal height: 16 rows are 8 + 8, not 12 + 4.
  template <class Kernel>
  static void cover(const product& work) {
    const std::size_t tiles = divide_up(work.rows.count, Kernel::max_rows);
    const std::size_t panel_bytes = work.weights.panel_bytes();
    const std::size_t steps = work.weights.groups * Kernel::steps_per_group;
    for (std::size_t panel = work.panels.first; panel < work.panels.end(); ++panel) {
      lookahead ahead{work.weights.data + ((panel + 1) * panel_bytes)};
      for (std::size_t index = 0; index < tiles; ++index) {
        const index_range part = even_part(work.rows.count, tiles, index);
        with_constant<Kernel::max_rows>(part.count, [&](auto rows) {
          constexpr std::size_t vectors = Kernel::vectors_for(rows());
          constexpr std::size_t passes = panel_columns / (vectors * lanes);
          ahead.step = divide_up(panel_bytes, tiles * passes * steps);
          for (std::size_t column = 0; column < panel_columns; column += vectors * lanes) {
            Kernel::template run<rows(), vectors>(work, {part.first, panel, column}, ahead);
            ahead.next += ahead.step * steps;
          }
        });
      }
    }
  }

  static void multiply(const product& work) {
    if (work.weights.format == quantization::int8) {
      cover<in_int8>(work);
    } else {
      cover<in_bf16>(work);
    }
  }
};

} // namespace troupe::engine::cpu
