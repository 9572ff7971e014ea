#include "engine/cuda/forward/step_plan.hpp"

#include <algorithm>
#include <functional>

#include "engine/types/invariant.hpp"

namespace troupe::engine::cuda {
namespace {

/// As prompt tiles, so few queries would leave most of the GPU idle while it reads a long context.
bool is_worth_cutting(int queries, std::uint32_t context) {
  return queries <= 4 * prompt_tile_queries && context >= 4 * page_keys;
}

} // namespace

step_plan::step_plan(head_counts shape, int multiprocessors)
    : group_(shape.group()),
      extra_pieces_(std::max(decode_blocks_at_once * multiprocessors / shape.kv_heads, 1)) {}

void step_plan::describe(std::span<const segment> segments) {
  rows.clear();
  block_table.clear();
  prompt_tiles.clear();
  whole_tiles_.clear();
  picture_rows.clear();
  token_id picture = 0;
  for (const segment& part : segments) {
    if (!part.picture_rows.empty()) {
      picture_rows.push_back(part.picture_rows);
    }
    const int first_query = static_cast<int>(rows.size()) * group_;
    const int table_offset = static_cast<int>(block_table.size());
    int position = static_cast<int>(part.first_position);
    const std::size_t pages = divide_up(position + static_cast<int>(part.tokens.size()), page_keys);
    invariant(pages <= part.blocks.size(), "a segment has blocks for all its tokens");
    for (const token_id token : part.tokens) {
      rows.push_back({is_picture_token(token) ? --picture : token, position,
                      part.blocks[position / page_keys], false});
      ++position;
    }
    std::ranges::copy(part.blocks.first(pages), std::back_inserter(block_table));

    const int end_query = static_cast<int>(rows.size()) * group_;
    const bool decodes =
        part.tokens.size() == 1 || is_worth_cutting(end_query - first_query, part.first_position);
    const int tile_queries = decodes ? decode_tile_queries : prompt_tile_queries;
    for (int query = first_query; query < end_query; query += tile_queries) {
      (decodes ? whole_tiles_ : prompt_tiles)
          .push_back({query, std::min(tile_queries, end_query - query), table_offset});
    }
  }
  std::ranges::sort(prompt_tiles, std::greater{}, [this](const attention_tile& tile) {
    return rows[tile.first_query / group_].position;
  });
  add_decode_tiles();
  only_decodes = rows.size() == segments.size();
}

bool step_plan::begins_with(const step_plan& other) const {
  const auto padding = std::ranges::find(rows, true, &step_row::is_padding);
  return std::ranges::equal(std::span(rows.begin(), padding), other.rows) &&
         block_table == other.block_table;
}

// Pieces have about the same number of pages in all sequences. Each sequence rounds its own number
// of pieces up, so there are at most `extra_pieces_` more than whole tiles.
void step_plan::add_decode_tiles() {
  const auto pages_of = [this](const attention_tile& tile) {
    return (rows[(tile.first_query + tile.queries - 1) / group_].position / page_keys) + 1;
  };
  int all_pages = 0;
  for (const attention_tile& tile : whole_tiles_) {
    all_pages += pages_of(tile);
  }
  decode_tiles.clear();
  for (attention_tile tile : whole_tiles_) {
    tile.pieces = divide_up(pages_of(tile), divide_up(all_pages, extra_pieces_));
    for (; tile.piece < tile.pieces; ++tile.piece) {
      decode_tiles.push_back(tile);
    }
  }
}

void step_plan::pad_to(int row_count) {
  invariant(prompt_tiles.empty() && extent().rows <= row_count, "only decodes are padded, and up");
  rows.resize(row_count);
  decode_tiles.resize(decode_extent(row_count).decode_tiles);
}

step_extent step_plan::extent() const {
  return {static_cast<int>(rows.size()), static_cast<int>(prompt_tiles.size()),
          static_cast<int>(decode_tiles.size())};
}

step_extent step_plan::decode_extent(int row_count) const {
  return {row_count, 0, (row_count * divide_up(group_, decode_tile_queries)) + extra_pieces_};
}

// Each prompt has two tokens or more, and one tile that may not be full.
int step_plan::most_prompt_tiles(int row_count) const {
  return (row_count * group_ / prompt_tile_queries) + (row_count / 2);
}

} // namespace troupe::engine::cuda
