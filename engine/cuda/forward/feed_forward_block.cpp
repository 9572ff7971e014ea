#include "engine/cuda/forward/feed_forward_block.hpp"

#include <algorithm>

#include "engine/cuda/kernels/rowwise.hpp"

namespace troupe::engine::cuda {

feed_forward_block::feed_forward_block(const device_model& model, products dense,
                                       const step_row* rows, int most_rows, allocations& memory)
    : model_(model), dense_(dense), rows_(rows) {
  // The most that any layer needs for one row.
  std::size_t expanded = 0;
  std::size_t activated = 0;
  std::size_t router_logits = 0;
  std::size_t visits = 0;
  for (std::size_t index = 0; index < model.layers.size(); ++index) {
    const device_layer& layer = model.layers[index];
    const std::size_t active = model.shape.layers[index].routing.value_or(expert_routing{}).active;
    const std::size_t blocks = std::max<std::size_t>(active, 1);
    expanded = std::max(expanded, blocks * layer.expand.matrix.outputs);
    activated = std::max(activated, blocks * layer.contract.matrix.inputs);
    router_logits = std::max<std::size_t>(router_logits, layer.router.outputs);
    visits = std::max(visits, active);
  }
  expanded_ = memory.on_device<float>(most_rows * expanded);
  activated_ = memory.on_device<bf16>(most_rows * activated);
  answers_ = memory.on_device<float>(most_rows * visits * model.hidden_width());
  router_logits_ = memory.on_device<float>(most_rows * router_logits);
  visits_ = memory.on_device<expert_visit>(most_rows * visits);
  sorted_visits_ = memory.on_device<int>(most_rows * visits);
  tiles_ = memory.on_device<visit_tile>(most_rows * visits);
}

void feed_forward_block::run(const gpu& device, std::size_t layer, const bf16* input, int rows,
                             float* output) const {
  const device_layer& weights = model_.layers[layer];
  if (const std::optional<expert_routing>& routing = model_.shape.layers[layer].routing) {
    run_experts(device, weights, *routing, input, rows, output);
    return;
  }
  dense_.multiply(device, weights.expand.matrix, input, rows, expanded_);
  activate_rows(device, weights, rows);
  dense_.multiply(device, weights.contract.matrix, activated_, rows, output);
}

void feed_forward_block::run_experts(const gpu& device, const device_layer& weights,
                                     const expert_routing& routing, const bf16* input, int rows,
                                     float* output) const {
  const int active = static_cast<int>(routing.active);
  const int experts = static_cast<int>(routing.experts);
  const int visits = rows * active;
  const bool has_few_for_each = visits <= experts * narrow_tile_rows / 2;
  const int tile_rows = has_few_for_each ? narrow_tile_rows : wide_tile_rows;
  const auto multiply = [&](const device_matrix& matrix, const bf16* from, int share, float* to) {
    multiply_tiles({matrix, from, to, visits, tile_rows, tiles_, sorted_visits_, share},
                   most_visit_tiles(visits, experts, tile_rows), device.stream());
  };

  device.multiply(weights.router, input, rows, router_logits_);
  route({routing, rows, router_logits_, tile_rows, visits_, sorted_visits_, tiles_, rows_},
        device.stream());
  multiply(weights.expand.matrix, input, active, expanded_);
  activate_rows(device, weights, visits);
  multiply(weights.contract.matrix, activated_, 1, answers_);
  blend({visits_, active, answers_, model_.hidden_width(), output}, rows, device.stream());
}

void feed_forward_block::activate_rows(const gpu& device, const device_layer& weights,
                                       int rows) const {
  activate({model_.shape.feed_forward, expanded_, weights.expand.bias,
            weights.contract.matrix.inputs, activated_},
           rows, device.stream());
}

} // namespace troupe::engine::cuda
