#include "engine/cpu/forward/attention_block.hpp"

#include <algorithm>
#include <cmath>

namespace troupe::engine::cpu {
namespace {

/// With fewer tiles than this for each thread, whole tiles would keep them unevenly busy.
constexpr std::size_t ample_tiles = 4;

} // namespace

attention_block::attention_block(const packed_model& model, const kv_pool& pool, compute& cpu)
    : model_(model),
      pool_(pool),
      cpu_(cpu),
      group_(model.shape.heads / model.shape.kv_heads),
      partials_(ample_tiles * cpu.threads.size()) {}

void attention_block::begin_step(std::span<const step_row> rows) {
  if (!model_.shape.rotary) {
    return;
  }
  const rotary_positions& rotary = *model_.shape.rotary;
  const std::size_t width = model_.head_width;
  turns_ = turn_buffer_.fit(rows.size(), width);
  cpu_.for_each_row(rows.size(), width, [&](std::size_t row, float_rows /*scratch*/) {
    float* turn = turns_[row];
    std::fill_n(turn, width, 0.0F);
    for (std::size_t index = 0; index < rotary.inverse_frequencies.size(); ++index) {
      const float angle =
          static_cast<float>(rows[row].position) * rotary.inverse_frequencies[index];
      turn[index] = rotary.magnitude * std::cos(angle);
      turn[(width / 2) + index] = rotary.magnitude * std::sin(angle);
    }
  });
}

void attention_block::project(std::size_t layer, std::span<const step_row> rows,
                              float_rows residual) {
  const packed_layer& weights = model_.layers[layer];
  const packed_matrix& matrix = weights.projection;
  const activations input = input_.fit(matrix.format, rows.size(), matrix.groups);
  cpu_.normalize(
      weights.attention_norm, rows.size(), [&](auto row) { return residual[row]; }, input);

  queries_ = query_buffer_.fit(rows.size(), model_.shape.heads * model_.head_width);
  const matrix_rows run{&matrix, {0, rows.size()}};
  cpu_.expect(weights.attention_output);
  cpu_.multiply_then({&run, 1}, input, model_.head_width,
                     [&](index_range block, std::size_t head, float_rows values) {
                       for (std::size_t row = 0; row < block.count; ++row) {
                         finish_head(layer, rows[block.first + row], head, values[row]);
                       }
                     });
}

void attention_block::finish_head(std::size_t layer, const step_row& row, std::size_t head,
                                  float* values) const {
  const kernel_set& kernels = cpu_.kernels;
  const std::size_t width = model_.head_width;
  const std::size_t first_key = model_.shape.heads;
  const std::size_t first_value = first_key + model_.shape.kv_heads;
  const block_id block = row.owner->blocks[row.position / block_tokens];
  const std::size_t slot = row.position % block_tokens;
  if (head >= first_value) {
    kernels.store_value(values, width, pool_.page(block, layer, head - first_value), slot);
    return;
  }
  const packed_layer& weights = model_.layers[layer];
  if (const auto& norm = head < first_key ? weights.query_norm : weights.key_norm) {
    kernels.normalize(*norm, values, values);
  }
  if (model_.shape.rotary) {
    kernels.rotate(values, turns_[row.index], width);
  }
  if (head < first_key) {
    std::copy_n(values, width, queries_[row.index] + (head * width));
  } else {
    kernels.store_key(values, width, pool_.page(block, layer, head - first_key), slot);
  }
}

void attention_block::attend(std::size_t layer, std::span<const step_row> rows,
                             float_rows residual) {
  const packed_matrix& matrix = model_.layers[layer].attention_output;
  const std::size_t used = model_.shape.heads * model_.head_width;
  const std::size_t width = matrix.groups * group_size;
  mixed_ = mixed_buffer_.fit(rows.size(), width);
  plan_tiles(layer, rows);
  if (tiles_.size() >= partials_.size()) {
    attend_by_tile(layer);
  } else {
    attend_by_span(layer);
  }

  const activations input = input_.fit(matrix.format, rows.size(), matrix.groups);
  cpu_.for_each_row(rows.size(), width, [&](std::size_t row, float_rows /*scratch*/) {
    std::fill(mixed_[row] + used, mixed_[row] + width, 0.0F);
    cpu_.kernels.encode({mixed_[row], 0}, input, {row, 1}, {0, matrix.groups});
  });
  const matrix_rows run{&matrix, {0, rows.size()}};
  cpu_.expect(model_.layers[layer].after_attention());
  cpu_.multiply_add({&run, 1}, input, residual);
}

void attention_block::plan_tiles(std::size_t layer, std::span<const step_row> rows) {
  const std::optional<std::uint32_t> window = model_.shape.layers[layer].sliding_window;
  const std::size_t head_parts = divide_up(group_, max_attention_rows);
  const std::size_t max_tokens = std::max<std::size_t>(max_attention_rows / group_, 1);
  tiles_.clear();
  for (std::size_t row = 0; row < rows.size();) {
    const step_row& first = rows[row];
    std::size_t tokens = 1;
    while (tokens < max_tokens && row + tokens < rows.size() &&
           rows[row + tokens].owner == first.owner &&
           rows[row + tokens].position == first.position + tokens) {
      ++tokens;
    }
    const std::size_t seen = first.position + 1;
    const std::size_t first_span =
        window ? (seen - std::min<std::size_t>(seen, *window)) / span_tokens : 0;
    const index_range spans{first_span,
                            divide_up(reach_of(first, tokens), span_tokens) - first_span};
    for (std::size_t kv_head = 0; kv_head < model_.shape.kv_heads; ++kv_head) {
      for (std::size_t part = 0; part < head_parts; ++part) {
        const index_range heads = even_part(group_, head_parts, part);
        tiles_.push_back(
            {first, {row, tokens}, {(kv_head * group_) + heads.first, heads.count}, spans});
      }
    }
    row += tokens;
  }
}

std::size_t attention_block::reach_of(const step_row& first, std::size_t tokens) const {
  return model_.shape.is_causal ? first.position + tokens : first.owner->tokens.size();
}

std::size_t attention_block::span_floats(const query_tile& tile) const {
  return tile.rows.count * tile.heads.count * partial_floats(model_.head_width);
}

void attention_block::attend_by_tile(std::size_t layer) {
  cpu_.threads.for_each(tiles_.size(), [&](std::size_t task, std::size_t thread) {
    const query_tile& tile = tiles_[task];
    float* partials = partials_[thread].fit(tile.spans.count * span_floats(tile));
    for (std::size_t span = 0; span < tile.spans.count; ++span) {
      attend_span(layer, tile, span, partials);
    }
    combine(tile, partials);
  });
}

void attention_block::attend_by_span(std::size_t layer) {
  const auto partials_of = [&](const query_tile& tile) -> aligned_buffer<float>& {
    return partials_[&tile - tiles_.data()];
  };
  spans_.clear();
  for (const query_tile& tile : tiles_) {
    partials_of(tile).fit(tile.spans.count * span_floats(tile));
    for (std::size_t span = 0; span < tile.spans.count; ++span) {
      spans_.push_back({&tile, span});
    }
  }
  cpu_.threads.for_each(spans_.size(), [&](std::size_t task, std::size_t /*thread*/) {
    const auto& [tile, span] = spans_[task];
    attend_span(layer, *tile, span, partials_of(*tile).data());
  });
  for (const query_tile& tile : tiles_) {
    combine(tile, partials_of(tile).data());
  }
}

void attention_block::attend_span(std::size_t layer, const query_tile& tile, std::size_t span,
                                  float* partials) const {
  const std::size_t first_block = (tile.spans.first + span) * span_blocks;
  const std::size_t reach = reach_of(tile.first, tile.rows.count);
  const std::size_t end_block = divide_up(reach, block_tokens);
  const auto page = [&](const query_tile& owner, std::size_t block) {
    return pool_.page(owner.first.owner->blocks[block], layer, owner.heads.first / group_);
  };
  attention_span work{
      .queries = {queries_[tile.first.index] + (tile.heads.first * model_.head_width),
                  queries_.stride},
      .tokens = tile.rows.count,
      .heads = tile.heads.count,
      .head_width = model_.head_width,
      .first_query_position = tile.first.position,
      .first_key_position = first_block * block_tokens,
      .window = model_.shape.layers[layer].sliding_window,
      .scale = model_.shape.attention_scale,
      .partials = partials + (span * span_floats(tile)),
      .context = model_.shape.is_causal ? std::nullopt : std::optional(reach),
  };
  for (std::size_t index = 0; index < span_blocks && first_block + index < end_block; ++index) {
    work.pages[index] = page(tile, first_block + index);
  }
  const query_tile& next_tile = &tile == &tiles_.back() ? tile : *(&tile + 1);
  const std::size_t next_end =
      divide_up(reach_of(next_tile.first, next_tile.rows.count), block_tokens);
  for (std::size_t index = 0; index < span_blocks; ++index) {
    const std::size_t block = std::min(first_block + span_blocks, end_block) + index;
    const std::size_t beyond = (next_tile.spans.first * span_blocks) + block - end_block;
    work.next_pages[index] =
        block < end_block ? page(tile, block) : page(next_tile, std::min(beyond, next_end - 1));
  }
  cpu_.kernels.attend(work);
}

void attention_block::combine(const query_tile& tile, float* partials) const {
  const std::size_t width = model_.head_width;
  for (std::size_t row = tile.rows.first; row < tile.rows.end(); ++row) {
    for (std::size_t head = tile.heads.first; head < tile.heads.end(); ++head) {
      cpu_.kernels.combine({partials, span_floats(tile)}, tile.spans.count, width,
                           mixed_[row] + (head * width));
      partials += partial_floats(width);
    }
  }
}

} // namespace troupe::engine::cpu
