#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/cpu/forward/compute.hpp"
#include "engine/cpu/weights/packed_model.hpp"

namespace troupe::engine::cpu {

/// The feed-forward half of every layer, dense or with experts.
class feed_forward_block {
public:
  feed_forward_block(const packed_model& model, compute& cpu) : model_(model), cpu_(cpu) {}

  /// Reads `residual`, and adds to `target`, which may be the same.
  void add_to(std::size_t layer, std::size_t rows, float_rows residual, float_rows target);

private:
  /// One row's visit to one expert.
  struct visit {
    std::uint32_t expert = 0;
    float weight = 0;
    /// The row that it takes once visits are sorted by expert.
    std::size_t sorted_row = 0;
  };

  void add_experts(std::size_t layer, const expert_routing& routing, std::size_t rows,
                   float_rows residual, float_rows target);
  static void choose_experts(const expert_routing& routing, float* logits, std::span<visit> chosen);
  void sort_visits(const packed_layer& weights, const expert_routing& routing);

  /// Runs the first matrix and the activation function.
  activations expand(std::span<const matrix_rows> runs, activations input);

  const packed_model& model_;
  compute& cpu_;
  activation_buffer input_;
  activation_buffer expanded_;
  row_buffer router_logits_;
  row_buffer expert_outputs_;
  /// [rows][active]
  std::vector<visit> visits_;
  std::vector<std::size_t> next_row_of_expert_;
  /// For each sorted row.
  std::vector<std::size_t> source_rows_;
  std::vector<matrix_rows> expanding_;
  std::vector<matrix_rows> contracting_;
};

} // namespace troupe::engine::cpu
