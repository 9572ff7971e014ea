#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "engine/cuda/kernels/attention.hpp"
#include "engine/device/step_batch.hpp"

namespace troupe::engine::cuda {

/// All that decides which kernels a step launches, and on what grids. The rest is data.
struct step_extent {
  int rows = 0;
  int prompt_tiles = 0;
  int decode_tiles = 0;
};

/// A step's segments as the flat arrays that the kernels read. It calls no GPU, and allocates
/// nothing once it has seen its largest step.
class step_plan {
public:
  std::vector<step_row> rows;
  std::vector<block_id> block_table;
  /// Those of each segment that has any.
  std::vector<std::string_view> picture_rows;
  /// The longest first, so that none is left to run alone at the end.
  std::vector<attention_tile> prompt_tiles;
  std::vector<attention_tile> decode_tiles;
  /// Each segment has one token.
  bool only_decodes = true;

  step_plan(head_counts shape, int multiprocessors);

  /// A segment of one token, or of a few on a long context, gets decode tiles.
  void describe(std::span<const segment> segments);

  /// Fills a step without prompt tiles up to `decode_extent(row_count)`.
  void pad_to(int row_count);

  /// Whether it is that step, but for its padding.
  [[nodiscard]] bool begins_with(const step_plan& other) const;

  [[nodiscard]] step_extent extent() const;
  /// The most that so many rows in decode tiles come to.
  [[nodiscard]] step_extent decode_extent(int row_count) const;
  [[nodiscard]] int most_prompt_tiles(int row_count) const;

private:
  void add_decode_tiles();

  int group_;
  /// How many more tiles than sequences it takes to keep the GPU's memory busy.
  int extra_pieces_;
  std::vector<attention_tile> whole_tiles_;
};

} // namespace troupe::engine::cuda
