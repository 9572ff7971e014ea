#pragma once

#include "engine/cuda/driver/staged.hpp"
#include "engine/cuda/forward/feed_forward_block.hpp"
#include "engine/cuda/forward/products.hpp"
#include "engine/cuda/forward/step_plan.hpp"

namespace troupe::engine::cuda {

/// Queues replacing these floats on the GPU with their sum over all ranks. Empty for a whole model.
using rank_sum = std::function<void(std::span<float>)>;

/// The layers of a model, and the buffers between them. Its calls only queue work.
class forward_pass {
public:
  /// `model` must outlive it. `plan` is asked only for its limits.
  forward_pass(const device_model& model, const step_plan& plan, int most_rows, allocations& memory,
               rank_sum sum);

  void send(const gpu& device, const step_plan& plan) const;

  /// On what has been sent. It can be recorded, and replayed for any step of that extent.
  void run_layers(const gpu& device, const step_extent& extent, bf16* pool) const;

  /// For `count` rows, which `rows` names on the GPU. Each row can be read only once.
  void compute_logits(const gpu& device, const int* rows, int count, float* logits) const;

private:
  void attend(const gpu& device, const step_extent& extent, std::size_t layer, bf16* pool) const;
  /// `last` is the product that has left its output in `update_`, if any has.
  void normalize(const gpu& device, const device_linear* last, const device_norm& norm, int count,
                 const int* rows = nullptr) const;

  void send_pictures(const gpu& device, const step_plan& plan) const;
  void sum_rows(float* values, int rows) const;

  const device_model& model_;
  rank_sum sum_;
  staged<step_row> rows_;
  staged<block_id> block_table_;
  staged<attention_tile> prompt_tiles_;
  staged<attention_tile> decode_tiles_;
  /// [picture tokens][hidden width]
  staged<bf16> pictures_;
  /// [rows][hidden width] each.
  float* residual_;
  float* update_;
  bf16* normalized_;
  float2* turns_;
  float* projected_;
  /// [rows][heads][head width] each.
  bf16* queries_;
  bf16* attended_;
  float* partials_;
  products products_;
  feed_forward_block feed_forward_;
};

} // namespace troupe::engine::cuda
