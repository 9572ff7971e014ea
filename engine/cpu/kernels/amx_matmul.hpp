#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "engine/cpu/kernels/kernel_set.hpp"
#include "engine/cpu/kernels/matmul.hpp"

namespace troupe::engine::cpu {

/// Products on AMX's eight tile registers, each of 16 rows of 64 bytes: four hold the sums of up to
/// 32 rows by one panel, two the inputs and two the weights. One row uses the same instructions as
/// many, which keeps decode equal to prefill.
///
/// `Tiles` has the instructions, with the registers as template arguments.
template <class Isa, class Tiles>
class amx_matmul {
public:
  static void multiply(const product& work) {
    Tiles::configure();
    const std::size_t parts = divide_up(work.rows.count, 2 * tile_height);
    const std::size_t panel_bytes = work.weights.panel_bytes();
    for (std::size_t panel = work.panels.first; panel < work.panels.end(); ++panel) {
      lookahead ahead{work.weights.data + ((panel + 1) * panel_bytes), cache_line_bytes};
      const std::size_t lines =
          divide_up(panel_bytes / cache_line_bytes, parts * work.weights.groups);
      for (std::size_t row = 0; row < work.rows.count; row += 2 * tile_height) {
        const piece part{
            work, panel, {row, std::min(2 * tile_height, work.rows.count - row)}, lines};
        if (work.weights.format == quantization::int8) {
          part.multiply_int8(ahead);
        } else {
          part.multiply_bf16(ahead);
        }
      }
    }
  }

private:
  using math = vector_math<Isa>;
  using floats = typename Isa::floats;
  using base = matmul<Isa>;
  static constexpr std::size_t tile_height = 16;
  static constexpr std::size_t tile_width = 16;
  static constexpr std::size_t panel_row_bytes = panel_columns * 4;

  enum tile_register : std::uint8_t {
    upper_left,
    upper_right,
    lower_left,
    lower_right,
    upper_input,
    lower_input,
    left_weights,
    right_weights,
  };

  template <class Value>
  struct alignas(cache_line_bytes) sums {
    Value values[2 * tile_height][panel_columns];
  };

  /// Up to 32 rows of one panel.
  struct piece {
    const product& work;
    std::size_t panel;
    index_range rows;
    std::size_t prefetches_per_group;

    void multiply_bf16(lookahead& ahead) const {
      const auto* weights = base::template panel_of<bf16_weights>(work, panel);
      const auto* input = base::template row_of<bf16>(work, rows.first);
      clear();
      for (std::size_t group = 0; group < work.weights.groups; ++group) {
        prefetch(ahead);
        add(input, weights[group].pairs[0]);
        add(input + (2 * tile_height), weights[group].pairs[tile_height]);
        input += work.input.rows * group_size;
      }
      sums<float> result;
      store(result);
      finish(result);
    }

    void multiply_int8(lookahead& ahead) const {
      const auto* weights = base::template panel_of<int8_weights>(work, panel);
      const auto* input = base::template row_of<std::int8_t>(work, rows.first);
      const group_scale* scales = work.input.scales + work.rows.first + rows.first;
      sums<float> result;
      each([&](std::size_t row, std::size_t column) {
        math::store(&result.values[row][column], floats{});
      });
      for (std::size_t group = 0; group < work.weights.groups; ++group) {
        prefetch(ahead);
        clear();
        add(input, weights[group].quads[0]);
        sums<std::int32_t> dots;
        store(dots);
        each([&](std::size_t row, std::size_t column) {
          const auto dot = math::template load<typename Isa::ints>(&dots.values[row][column]) +
                           scales[row].offset;
          const floats scale = math::widen(weights[group].scales + column) * scales[row].scale;
          float* sum = &result.values[row][column];
          math::store(
              sum, Isa::multiply_add(__builtin_convertvector(dot, floats), scale, math::load(sum)));
        });
        input += work.input.rows * group_size;
        scales += work.input.rows;
      }
      finish(result);
    }

    [[nodiscard]] bool has_lower_half() const { return rows.count > tile_height; }

    template <class Body>
    void each(const Body& body) const {
      for (std::size_t row = 0; row < rows.count; ++row) {
#pragma GCC unroll 8
        for (std::size_t column = 0; column < panel_columns; column += Isa::lanes) {
          body(row, column);
        }
      }
    }

    void prefetch(lookahead& ahead) const {
      for (std::size_t line = 0; line < prefetches_per_group; ++line) {
        ahead.advance();
      }
    }

    static void clear() {
      Tiles::template zero<upper_left>();
      Tiles::template zero<upper_right>();
      Tiles::template zero<lower_left>();
      Tiles::template zero<lower_right>();
    }

    /// Adds the products of the next 64 bytes of each input row.
    template <class Value, class Column>
    void add(const Value* input, const Column* weights) const {
      constexpr std::size_t input_row_bytes = group_size * sizeof(Value);
      Tiles::template load<left_weights>(weights, panel_row_bytes);
      Tiles::template load<right_weights>(weights + tile_width, panel_row_bytes);
      Tiles::template load<upper_input>(input, input_row_bytes);
      Tiles::template dot<Value, upper_left, upper_input, left_weights>();
      Tiles::template dot<Value, upper_right, upper_input, right_weights>();
      if (has_lower_half()) {
        Tiles::template load<lower_input>(input + (tile_height * group_size), input_row_bytes);
        Tiles::template dot<Value, lower_left, lower_input, left_weights>();
        Tiles::template dot<Value, lower_right, lower_input, right_weights>();
      }
    }

    template <class Value>
    void store(sums<Value>& target) const {
      Tiles::template store<upper_left>(&target.values[0][0], panel_row_bytes);
      Tiles::template store<upper_right>(&target.values[0][tile_width], panel_row_bytes);
      if (has_lower_half()) {
        Tiles::template store<lower_left>(&target.values[tile_height][0], panel_row_bytes);
        Tiles::template store<lower_right>(&target.values[tile_height][tile_width],
                                           panel_row_bytes);
      }
    }

    void finish(const sums<float>& result) const {
      each([&](std::size_t row, std::size_t column) {
        base::finish(work, {rows.first + row, panel, column},
                     math::load(&result.values[row][column]));
      });
    }
  };
};

} // namespace troupe::engine::cpu
