#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

#include "engine/types/bf16.hpp"
#include "engine/types/ids.hpp"

namespace troupe::engine::cuda {

// A size is the model's own. A width is that size padded with zeros, so that kernels need no code
// for edges and every row starts on a cache line.

inline constexpr int warp_lanes = 32;

/// Matrices are padded to this in both directions. In int8, so many inputs have one scale.
inline constexpr int group_size = 64;

inline constexpr int most_head_size = 128;

inline constexpr int page_keys = block_tokens;

constexpr int divide_up(int count, int unit) {
  return (count + unit - 1) / unit;
}

constexpr int width_of(int size) {
  return divide_up(size, group_size) * group_size;
}

/// The start of a row in a table of rows, which may hold more than 2^31 elements.
template <class Element>
constexpr Element* row_of(Element* table, std::size_t row, std::size_t width) {
  return table + (row * width);
}

struct head_counts {
  int heads = 0;
  int kv_heads = 0;
  int size = 0;

  [[nodiscard]] constexpr int width() const { return width_of(size); }
  /// Query heads for each KV head.
  [[nodiscard]] constexpr int group() const { return heads / kv_heads; }
};

/// One layer's part of the KV pool, which is [block][layer][KV head] pages. A page is
/// [page_keys][head width] keys and then as many values. So a block is contiguous.
struct layer_pages {
  bf16* first = nullptr;
  std::size_t block_elements = 0;
  int head_width = 0;

  [[nodiscard]] constexpr bf16* keys(block_id block, int kv_head) const {
    return row_of(first, static_cast<std::size_t>(block), block_elements) +
           (kv_head * 2 * page_keys * head_width);
  }

  [[nodiscard]] constexpr bf16* values(block_id block, int kv_head) const {
    return keys(block, kv_head) + (page_keys * head_width);
  }
};

/// One token of a step.
struct step_row {
  /// Below 0 it is a picture token, and -1 stands for the step's first.
  token_id token = 0;
  int position = 0;
  block_id block{};
  /// It only fills a graph's rows up. What is computed for it is garbage, and stays in its row.
  bool is_padding = true;

  bool operator==(const step_row&) const = default;
};

} // namespace troupe::engine::cuda
