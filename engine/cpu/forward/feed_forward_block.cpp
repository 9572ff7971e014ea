#include "engine/cpu/forward/feed_forward_block.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace troupe::engine::cpu {

void feed_forward_block::add_to(std::size_t layer, std::size_t rows, float_rows residual,
                                float_rows target) {
  if (const std::optional<expert_routing>& routing = model_.shape.layers[layer].routing) {
    add_experts(layer, *routing, rows, residual, target);
    return;
  }
  const packed_layer& weights = model_.layers[layer];
  const packed_feed_forward& block = weights.feed_forward.front();
  const activations input = input_.fit(block.expand.format, rows, block.expand.groups);
  cpu_.normalize(
      weights.feed_forward_norm, rows, [&](auto row) { return residual[row]; }, input);
  const matrix_rows expanding{&block.expand, {0, rows}};
  const matrix_rows contracting{&block.contract, {0, rows}};
  cpu_.expect(block.contract);
  const activations expanded = expand({&expanding, 1}, input);
  cpu_.expect(model_.after_layer(layer));
  cpu_.multiply_add({&contracting, 1}, expanded, target);
}

activations feed_forward_block::expand(std::span<const matrix_rows> runs, activations input) {
  const bool gated = model_.shape.feed_forward == feed_forward_kind::gated_silu;
  const auto activate = gated ? cpu_.kernels.gated_silu : cpu_.kernels.gelu;
  const std::size_t columns = gated ? 2 * group_size : group_size;
  const std::size_t groups = runs.front().weights->panels * panel_columns / columns;
  const activations expanded = expanded_.fit(input.format, input.rows, groups);
  cpu_.multiply_then(runs, input, columns, [&](index_range rows, auto group, float_rows values) {
    activate(values, rows.count);
    cpu_.kernels.encode(values, expanded, rows, {group, 1});
  });
  return expanded;
}

void feed_forward_block::add_experts(std::size_t layer, const expert_routing& routing,
                                     std::size_t rows, float_rows residual, float_rows target) {
  const packed_layer& weights = model_.layers[layer];
  const normalization& norm = weights.feed_forward_norm;
  const packed_matrix& router = *weights.router;
  const activations router_input = input_.fit(router.format, rows, router.groups);
  cpu_.normalize(
      norm, rows, [&](auto row) { return residual[row]; }, router_input);
  const float_rows logits = router_logits_.fit(rows, router.panels * panel_columns);
  const matrix_rows routed{&router, {0, rows}};
  cpu_.multiply({&routed, 1}, router_input, logits);

  visits_.resize(rows * routing.active);
  const auto visits_of = [&](std::size_t row) {
    return std::span(visits_).subspan(row * routing.active, routing.active);
  };
  cpu_.for_each_row(rows, norm.width, [&](std::size_t row, float_rows /*scratch*/) {
    choose_experts(routing, logits[row], visits_of(row));
  });
  sort_visits(weights, routing);

  const packed_matrix& first = weights.feed_forward.front().expand;
  const activations input = input_.fit(first.format, visits_.size(), first.groups);
  cpu_.normalize(
      norm, visits_.size(), [&](auto row) { return residual[source_rows_[row]]; }, input);
  const float_rows outputs = expert_outputs_.fit(visits_.size(), norm.width);
  const activations expanded = expand(expanding_, input);
  cpu_.expect(model_.after_layer(layer));
  cpu_.multiply(contracting_, expanded, outputs);

  // Each row adds its experts in its own order, whatever other rows chose.
  cpu_.for_each_row(rows, norm.width, [&](std::size_t row, float_rows /*scratch*/) {
    for (const visit& chosen : visits_of(row)) {
      cpu_.kernels.add_scaled(outputs[chosen.sorted_row], chosen.weight, norm.size, target[row]);
    }
  });
}

void feed_forward_block::choose_experts(const expert_routing& routing, float* logits,
                                        std::span<visit> chosen) {
  const std::span shares(logits, routing.experts);
  const float maximum = std::ranges::max(shares);
  float total = 0;
  for (float& share : shares) {
    share = std::exp(share - maximum);
    total += share;
  }
  float chosen_total = 0;
  for (visit& next : chosen) {
    const auto best = std::ranges::max_element(shares);
    next.expert = static_cast<std::uint32_t>(best - shares.begin());
    next.weight = std::exchange(*best, -1.0F);
    chosen_total += next.weight;
  }
  for (visit& next : chosen) {
    next.weight /= routing.normalize ? chosen_total : total;
  }
}

void feed_forward_block::sort_visits(const packed_layer& weights, const expert_routing& routing) {
  next_row_of_expert_.assign(routing.experts, 0);
  for (const visit& chosen : visits_) {
    ++next_row_of_expert_[chosen.expert];
  }
  expanding_.clear();
  contracting_.clear();
  index_range rows;
  for (std::size_t expert = 0; expert < routing.experts; ++expert) {
    rows = {rows.end(), next_row_of_expert_[expert]};
    next_row_of_expert_[expert] = rows.first;
    expanding_.push_back({&weights.feed_forward[expert].expand, rows});
    contracting_.push_back({&weights.feed_forward[expert].contract, rows});
  }
  source_rows_.resize(visits_.size());
  for (std::size_t index = 0; index < visits_.size(); ++index) {
    visits_[index].sorted_row = next_row_of_expert_[visits_[index].expert]++;
    source_rows_[visits_[index].sorted_row] = index / routing.active;
  }
}

} // namespace troupe::engine::cpu
