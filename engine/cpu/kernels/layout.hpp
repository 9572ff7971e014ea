#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "engine/types/bf16.hpp"
#include "engine/types/ids.hpp"
#include "engine/types/replica.hpp"

namespace troupe::engine::cpu {

/// Adding this pushes a small float's fraction out, and leaves the nearest integer in the low bits.
inline constexpr float integer_rounder = 0x1.8p23F;

constexpr std::size_t divide_up(std::size_t count, std::size_t unit) {
  return (count + unit - 1) / unit;
}

constexpr std::size_t round_up(std::size_t count, std::size_t unit) {
  return divide_up(count, unit) * unit;
}

struct index_range {
  std::size_t first = 0;
  std::size_t count = 0;

  [[nodiscard]] constexpr std::size_t end() const { return first + count; }
};

/// Part `index` of `parts` nearly equal parts of [0, total).
constexpr index_range even_part(std::size_t total, std::size_t parts, std::size_t index) {
  const std::size_t first = total * index / parts;
  return {first, (total * (index + 1) / parts) - first};
}

inline constexpr std::size_t cache_line_bytes = 64;

/// A product's inputs come in groups of this many, padded with zeros. In int8 each has one scale.
inline constexpr std::size_t group_size = 64;

/// A product's outputs come in panels of this many, padded with zeros.
inline constexpr std::size_t panel_columns = 32;

/// The weights that join one group to one panel. Neighbouring inputs lie side by side because the
/// dot-product instructions, and AMX tiles, read 32 bits for each column.
struct bf16_weights {
  bf16 pairs[group_size / 2][panel_columns][2];
};

struct int8_weights {
  /// weight = scale * (quad - 128): unsigned, as VNNI wants one of its operands.
  std::uint8_t quads[group_size / 4][panel_columns][4];
  bf16 scales[panel_columns];
};

inline constexpr int int8_zero_point = 128;
inline constexpr float int8_limit = 127;

/// A view of [panels][groups] of `bf16_weights` or `int8_weights`. Every instruction set reads this
/// one layout.
struct packed_matrix {
  const std::byte* data = nullptr;
  quantization format = quantization::none;
  std::size_t panels = 0;
  std::size_t groups = 0;
  /// [panels * panel_columns], or null.
  const float* bias = nullptr;

  [[nodiscard]] constexpr std::size_t panel_bytes() const {
    return groups * (format == quantization::int8 ? sizeof(int8_weights) : sizeof(bf16_weights));
  }

  [[nodiscard]] constexpr std::size_t bytes() const { return panels * panel_bytes(); }
};

/// Of one int8 group of one row.
struct group_scale {
  float scale = 0;
  /// -128 times the sum of the group, which cancels the weights' zero point.
  std::int32_t offset = 0;
};

/// A view of a product's input rows, rounded for the kernels. Rows of a group lie together, so a
/// kernel reaches all rows of its tile at constant offsets from one pointer.
struct activations {
  /// [groups][rows][group_size] of int8, or for bf16 weights of the kernels' own operand type.
  std::byte* values = nullptr;
  /// [groups][rows], for int8.
  group_scale* scales = nullptr;
  std::size_t rows = 0;
  quantization format = quantization::none;
};

/// AMX loads whole tiles, so this many rows past the end of `activations` must be readable.
inline constexpr std::size_t activation_slack_rows = 32;

/// Heads are padded to a multiple of this, as [first half, zeros, second half, zeros], so that a
/// rotation works on whole vectors.
inline constexpr std::size_t head_alignment = 32;
inline constexpr std::size_t max_head_width = 256;

/// A page is one KV head of one layer of one block, in bf16: keys as [width / 2][block_tokens][2],
/// then values as [block_tokens / 2][width][2]. Both are then laid out like packed weights.
constexpr std::size_t page_elements(std::size_t head_width) {
  return 2 * head_width * block_tokens;
}

static_assert(block_tokens == group_size, "a block's probabilities form one group of a product");

} // namespace troupe::engine::cpu
