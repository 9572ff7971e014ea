#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/cpu/forward/compute.hpp"
#include "engine/cpu/forward/kv_pool.hpp"
#include "engine/cpu/forward/step_row.hpp"
#include "engine/cpu/weights/packed_model.hpp"

namespace troupe::engine::cpu {

/// The attention half of every layer.
class attention_block {
public:
  attention_block(const packed_model& model, const kv_pool& pool, compute& cpu);

  /// Computes the rotations that all layers of this step share.
  void begin_step(std::span<const step_row> rows);

  /// Writes each row's keys and values to the pool, and keeps its queries.
  void project(std::size_t layer, std::span<const step_row> rows, float_rows residual);

  /// Adds attention to the residual of `rows`: the projected ones, or some of them, in order.
  void attend(std::size_t layer, std::span<const step_row> rows, float_rows residual);

private:
  /// Consecutive tokens of one sequence, by query heads of one KV head.
  struct query_tile {
    step_row first;
    /// Among the rows being attended.
    index_range rows;
    index_range heads;
    index_range spans;
  };

  /// A span of a tile, when threads share out the spans.
  struct shared_span {
    const query_tile* tile = nullptr;
    std::size_t span = 0;
  };

  void finish_head(std::size_t layer, const step_row& row, std::size_t head, float* values) const;
  void plan_tiles(std::size_t layer, std::span<const step_row> rows);
  void attend_by_tile(std::size_t layer);
  void attend_by_span(std::size_t layer);
  void attend_span(std::size_t layer, const query_tile& tile, std::size_t span,
                   float* partials) const;
  void combine(const query_tile& tile, float* partials) const;
  /// How many positions the last of `tokens` rows from `first` on can see.
  [[nodiscard]] std::size_t reach_of(const step_row& first, std::size_t tokens) const;
  [[nodiscard]] std::size_t span_floats(const query_tile& tile) const;

  const packed_model& model_;
  const kv_pool& pool_;
  compute& cpu_;
  /// Query heads for each KV head.
  std::size_t group_;

  row_buffer turn_buffer_;
  row_buffer query_buffer_;
  row_buffer mixed_buffer_;
  activation_buffer input_;
  float_rows turns_;
  float_rows queries_;
  float_rows mixed_;
  std::vector<query_tile> tiles_;
  std::vector<shared_span> spans_;
  /// One for each thread, or for each tile when threads share out the spans.
  std::vector<aligned_buffer<float>> partials_;
};

} // namespace troupe::engine::cpu
