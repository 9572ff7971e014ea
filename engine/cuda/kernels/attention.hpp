#pragma once

#include <limits>

#include "engine/cuda/kernels/layout.hpp"

namespace troupe::engine::cuda {

inline constexpr int prompt_tile_queries = 64;
inline constexpr int decode_tile_queries = 16;
/// On each multiprocessor. The kernel is held to the registers that allow it.
inline constexpr int decode_blocks_at_once = 3;
inline constexpr int no_window = std::numeric_limits<int>::max();

/// Queries of one sequence that read the same keys. For each KV head, a step's queries are numbered
/// row * group + head within the group, so all heads of a group share one reading of a page.
struct attention_tile {
  int first_query = 0;
  /// 0: it only fills a graph's tiles up.
  int queries = 0;
  /// Where the sequence's blocks start in the step's table.
  int table_offset = 0;
  /// A decode tile reads this one of `pieces` even runs of its pages. Its pieces are neighbours.
  int piece = 0;
  int pieces = 1;
};

struct attention_work {
  const attention_tile* tiles = nullptr;
  const step_row* rows = nullptr;
  const block_id* block_table = nullptr;
  head_counts shape;
  float scale = 1;
  /// A token sees this many positions, its own included.
  int window = no_window;
  /// [rows][heads][head width]
  const bf16* queries = nullptr;
  layer_pages pages;
  /// For decode tiles: [tiles][KV heads][decode_tile_queries][partial_floats].
  float* partials = nullptr;
  /// Like `queries`.
  bf16* output = nullptr;
};

/// The weighted values of one piece, the peak that its weights are relative to, and their sum.
constexpr int partial_floats(int head_width) {
  return head_width + 2;
}

/// Each warp takes 16 queries of a tile.
void attend_prompts(const attention_work& work, int tiles, cudaStream_t stream);

/// Each warp takes 16 keys of a page, and a second kernel joins the pieces.
void attend_decodes(const attention_work& work, int tiles, cudaStream_t stream);

} // namespace troupe::engine::cuda
