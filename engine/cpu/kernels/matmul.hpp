#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "engine/cpu/kernels/kernel_set.hpp"
#include "engine/cpu/kernels/tile.hpp"

namespace troupe::engine::cpu {

/// Where a tile lies within a `product`, whose first row is row 0.
struct tile_place {
  std::size_t row = 0;
  std::size_t panel = 0;
  /// From the panel's first.
  std::size_t column = 0;
};

/// Draws the next weights into the L2 cache at the pace at which the tiles use up these, so that
/// memory stays busy while they compute.
struct lookahead {
  const std::byte* next = nullptr;
  std::size_t step = 0;

  [[gnu::always_inline]] void advance() {
    __builtin_prefetch(next, 0, 2);
    next += step;
  }
};

/// For one row, which reads `panels` side by side and each weight only once. The hardware foresees
/// most of those reads, so the lead is short, or 0 for none at all.
template <std::size_t panels, std::size_t lead_bytes>
struct stream_lookahead {
  const std::byte* reading = nullptr;
  std::size_t panel_bytes = 0;
  /// About two cache lines.
  std::size_t step = 0;

  [[gnu::always_inline]] void advance() {
#pragma GCC unroll 4
    for (std::size_t panel = 0; panel < (lead_bytes > 0 ? panels : 0); ++panel) {
      __builtin_prefetch(reading + (panel * panel_bytes) + lead_bytes);
      __builtin_prefetch(reading + (panel * panel_bytes) + lead_bytes + cache_line_bytes);
    }
    reading += step;
  }
};

/// The groups that a tile sums in one go. Its sums wait in memory for the next stretch, so neither
/// their order nor their bits depend on where a product is cut.
struct stretch {
  index_range groups;
  /// Starts at the tile's first row and column.
  float_rows sums;
};

template <class Isa>
struct matmul {
  using math = vector_math<Isa>;
  using floats = typename Isa::floats;
  using ints = typename Isa::ints;
  static constexpr std::size_t lanes = Isa::lanes;
  static constexpr std::size_t panel_vectors = panel_columns / lanes;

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

  /// The weights of one group of a tile, which may be several panels wide.
  template <class Weights>
  struct tile_weights {
    const Weights* first_panel;
    std::size_t panel_stride;
    std::size_t first_column;

    [[gnu::always_inline]] tile_weights(const product& work, tile_place place, std::size_t group)
        : first_panel(panel_of<Weights>(work, place.panel) + group),
          panel_stride(work.weights.groups),
          first_column(place.column) {}

    [[nodiscard, gnu::always_inline]] const Weights& panel(std::size_t vector) const {
      return first_panel[vector / panel_vectors * panel_stride];
    }

    [[nodiscard, gnu::always_inline]] std::size_t column(std::size_t vector) const {
      return first_column + (vector % panel_vectors * lanes);
    }
  };

  struct in_bf16 {
    static constexpr std::size_t max_rows = tile_rows<Isa>(2);
    static constexpr std::size_t steps_per_group = group_size / 2;

    static constexpr std::size_t vectors_for(std::size_t rows) {
      return tile_vectors<Isa>(rows, panel_columns);
    }

    template <std::size_t rows, std::size_t vectors, class Lookahead>
    static void add_group(const product& work, tile_place place, std::size_t group,
                          tile<Isa, rows, vectors>& result, Lookahead& ahead) {
      const tile_weights<bf16_weights> weights(work, place, group);
      const auto* input =
          row_of<typename Isa::operand>(work, place.row + (group * work.input.rows));
      for (std::size_t pair = 0; pair < steps_per_group; ++pair) {
        ahead.advance();
        if constexpr (rows > 2) {
          // The next tile's inputs. Those of a long product do not fit the L2 cache.
          __builtin_prefetch(input + (rows * (group_size + (2 * pair))), 0, 2);
        }
        result.add_pair_of(input + (2 * pair), [&](std::size_t vector) {
          return math::template load<typename Isa::words>(
              weights.panel(vector).pairs[pair][weights.column(vector)]);
        });
      }
    }
  };

  struct in_int8 {
    static constexpr std::size_t max_rows = Isa::int8_rows;
    static constexpr std::size_t steps_per_group = group_size / 4;

    static constexpr std::size_t vectors_for(std::size_t rows) {
      return tile_vectors<Isa>(2 * rows, panel_columns);
    }

    /// A group's dot products are exact integers, which are then scaled and summed as floats.
    template <std::size_t rows, std::size_t vectors, class Lookahead>
    static void add_group(const product& work, tile_place place, std::size_t group,
                          tile<Isa, rows, vectors>& result, Lookahead& ahead) {
      const tile_weights<int8_weights> weights(work, place, group);
      const std::size_t first_row = place.row + (group * work.input.rows);
      const auto* input = row_of<std::int8_t>(work, first_row);
      const group_scale* scales = work.input.scales + work.rows.first + first_row;
      ints dots[rows][vectors];
      result.each([&](std::size_t row, std::size_t vector) {
        dots[row][vector] = ints{} + (Isa::signed_weights ? 0 : scales[row].offset);
      });
      for (std::size_t quad = 0; quad < steps_per_group; ++quad) {
        ahead.advance();
        result.each([&](std::size_t row, std::size_t vector) {
          const auto* left = input + (row * group_size) + (4 * quad);
          const auto* right = weights.panel(vector).quads[quad][weights.column(vector)];
          const ints inputs = ints{} + math::template load<std::int32_t>(left);
          ints& dot = dots[row][vector];
          if constexpr (rows == 1 && requires { &Isa::dot_row_quads; }) {
            dot = Isa::dot_row_quads(dot, inputs, Isa::load_quads(right));
          } else {
            dot = Isa::dot_quads(dot, inputs, Isa::load_quads(right));
          }
        });
      }
      result.each([&](std::size_t row, std::size_t vector) {
        const floats scale =
            math::widen(weights.panel(vector).scales + weights.column(vector)) * scales[row].scale;
        result.sums[row][vector] = Isa::multiply_add(
            __builtin_convertvector(dots[row][vector], floats), scale, result.sums[row][vector]);
      });
    }
  };

  /// Kept out of line: inlined into its caller, GCC spills the sums. `place` is not copied, as that
  /// would wait for the last tile's stores.
  template <class Kernel, std::size_t rows, std::size_t vectors, class Lookahead>
  [[gnu::noinline, gnu::flatten]] static void run(const product& work, const tile_place& place,
                                                  const stretch& part, Lookahead ahead) {
    tile<Isa, rows, vectors> result;
    if (part.groups.first > 0) {
      result.load(part.sums);
    }
    const product own = work;
    const std::size_t end = part.groups.end();
    for (std::size_t group = part.groups.first; group < end; ++group) {
      Kernel::add_group(own, place, group, result, ahead);
    }
    if (end < work.weights.groups) {
      result.store(part.sums);
    } else {
      finish(work, place, result);
    }
  }

  /// A stretch's weights, and one tile's inputs, stay in the nearest caches while they are reused.
  static constexpr std::size_t stretch_groups = 12;

  /// Covers some groups of a panel with tiles of nearly equal height: 16 rows are 8 + 8, not 12
  /// + 4.
  template <class Kernel>
  static void cover(const product& work, std::size_t panel, index_range block, stretch part) {
    const std::size_t tiles = divide_up(block.count, Kernel::max_rows);
    const std::size_t group_bytes = work.weights.panel_bytes() / work.weights.groups;
    const std::size_t steps = part.groups.count * Kernel::steps_per_group;
    const std::size_t bytes_a_step = divide_up(group_bytes, tiles * Kernel::steps_per_group);
    const std::size_t height = block.count / tiles;
    const std::size_t taller_tiles = block.count % tiles;
    lookahead ahead{work.weights.data +
                    (((panel * work.weights.groups) + part.groups.end()) * group_bytes)};
    std::size_t row = 0;
    for (std::size_t index = 0; index < tiles; ++index) {
      with_constant<Kernel::max_rows>(height + (index < taller_tiles ? 1 : 0), [&](auto rows) {
        constexpr std::size_t vectors = Kernel::vectors_for(rows());
        ahead.step = divide_up(bytes_a_step, panel_vectors / vectors);
        for (std::size_t column = 0; column < panel_columns; column += vectors * lanes) {
          run<Kernel, rows(), vectors>(work, {block.first + row, panel, column},
                                       {part.groups, {part.sums[row] + column, part.sums.stride}},
                                       ahead);
          ahead.next += ahead.step * steps;
        }
        row += rows();
      });
    }
  }

  template <class Kernel>
  static void multiply_rows(const product& work) {
    const std::size_t blocks = divide_up(work.rows.count, block_rows);
    const std::size_t stretches = divide_up(work.weights.groups, stretch_groups);
    alignas(cache_line_bytes) float sums[block_rows * panel_columns];
    for (std::size_t block = 0; block < blocks; ++block) {
      for (std::size_t panel = work.panels.first; panel < work.panels.end(); ++panel) {
        for (std::size_t index = 0; index < stretches; ++index) {
          cover<Kernel>(work, panel, even_part(work.rows.count, blocks, block),
                        {even_part(work.weights.groups, stretches, index), {sums, panel_columns}});
        }
      }
    }
  }

  /// As many as a gated activation takes at once. More outrun the hardware's prefetcher.
  static constexpr std::size_t most_streams = 4;

  /// One row waits only for memory, and a core gets more from several streams than from one.
  template <class Kernel>
  static void multiply_row(const product& work) {
    constexpr std::size_t most = std::min(most_streams, tile_rows<Isa>(panel_vectors));
    const std::size_t tiles = divide_up(work.panels.count, most);
    const std::size_t panel_bytes = work.weights.panel_bytes();
    const std::size_t step = panel_bytes / work.weights.groups / Kernel::steps_per_group;
    for (std::size_t index = 0; index < tiles; ++index) {
      const index_range part = even_part(work.panels.count, tiles, index);
      const std::size_t first = work.panels.first + part.first;
      with_constant<most>(part.count, [&](auto panels) {
        run<Kernel, 1, panels() * panel_vectors>(
            work, {.panel = first}, {{0, work.weights.groups}},
            stream_lookahead<panels(), Isa::row_lead_bytes>{
                work.weights.data + (first * panel_bytes), panel_bytes, step});
      });
    }
  }

  static void multiply(const product& work) {
    const bool is_int8 = work.weights.format == quantization::int8;
    if (work.rows.count == 1) {
      is_int8 ? multiply_row<in_int8>(work) : multiply_row<in_bf16>(work);
    } else if (work.rows.count > 1) {
      is_int8 ? multiply_rows<in_int8>(work) : multiply_rows<in_bf16>(work);
    }
  }
};

} // namespace troupe::engine::cpu
