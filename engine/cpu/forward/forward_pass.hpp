#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/cpu/forward/attention_block.hpp"
#include "engine/cpu/forward/feed_forward_block.hpp"
#include "engine/device/executor.hpp"
#include "engine/ports/rank_channel.hpp"

namespace troupe::engine::cpu {

/// Takes a step's tokens through the model.
class forward_pass {
public:
  /// With a `group`, `model` is one rank's share, and all ranks run each step together.
  forward_pass(const packed_model& model, const kv_pool& pool, compute& cpu,
               rank_group* group = nullptr);

  /// Runs the layers, and so fills the KV pool. Returns false if it was given up.
  [[nodiscard]] bool run(const step_batch& batch, const interruption& should_stop);

  /// The logits of some readouts of the last run, a row for each. The next call overwrites them.
  float_rows logits(index_range readouts);

private:
  void embed(const step_batch& batch);
  void keep_only(std::span<const readout> readouts);
  /// `block(target)` adds this rank's part of a block's output to `target`.
  template <class Block>
  void add_to_residual(const Block& block);
  void sum_rows(float_rows rows);

  const packed_model& model_;
  compute& cpu_;
  rank_group* group_;
  attention_block attention_;
  feed_forward_block feed_forward_;
  std::vector<step_row> rows_;
  row_buffer residual_buffer_;
  /// [rows_][hidden_width]
  float_rows residual_;
  row_buffer update_buffer_;
  std::vector<float> other_update_;
  activation_buffer final_input_;
  row_buffer outlier_values_;
  row_buffer logits_;
};

} // namespace troupe::engine::cpu
