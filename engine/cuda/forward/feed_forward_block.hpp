#pragma once

#include "engine/cuda/forward/products.hpp"
#include "engine/cuda/kernels/experts.hpp"

namespace troupe::engine::cuda {

/// The second half of each layer: one dense block, or a mixture of experts.
class feed_forward_block {
public:
  /// `model` must outlive it. `rows` is where each step has its own, on the GPU.
  feed_forward_block(const device_model& model, products dense, const step_row* rows, int most_rows,
                     allocations& memory);

  /// `input` and `output` are [rows][hidden width]. The last bias is left to the caller.
  void run(const gpu& device, std::size_t layer, const bf16* input, int rows, float* output) const;

private:
  void run_experts(const gpu& device, const device_layer& weights, const expert_routing& routing,
                   const bf16* input, int rows, float* output) const;
  void activate_rows(const gpu& device, const device_layer& weights, int rows) const;

  const device_model& model_;
  products dense_;
  const step_row* rows_;
  // With experts, these have a row for each visit.
  float* expanded_;
  bf16* activated_;
  float* answers_;
  float* router_logits_;
  expert_visit* visits_;
  int* sorted_visits_;
  visit_tile* tiles_;
};

} // namespace troupe::engine::cuda
