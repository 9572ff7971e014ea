#pragma once

#include <algorithm>

#include "engine/cuda/kernels/matmul.hpp"
#include "engine/model/architecture.hpp"

namespace troupe::engine::cuda {

inline constexpr int most_experts = 4096;
inline constexpr int most_active_experts = warp_lanes;

/// A row's going to one expert. Visits are numbered row * active + choice.
struct expert_visit {
  int expert = 0;
  float weight = 0;
};

/// However the visits fall, each expert has at most one tile that is not full.
constexpr int most_visit_tiles(int visits, int experts, int tile_rows) {
  return std::min(visits, (visits / tile_rows) + experts);
}

/// The host never learns of the choices, so a step with experts can be a graph too.
struct routing_work {
  expert_routing routing;
  int rows = 0;
  /// [rows][width of experts]
  const float* logits = nullptr;
  int tile_rows = narrow_tile_rows;
  /// [rows * active] each.
  expert_visit* visits = nullptr;
  int* sorted_visits = nullptr;
  /// [most_visit_tiles]
  visit_tile* tiles = nullptr;
  /// Padding takes the experts of the first row, so that no weights are read for its sake.
  const step_row* step_rows = nullptr;
};

void route(const routing_work& work, cudaStream_t stream);

struct blend_work {
  const expert_visit* visits = nullptr;
  int active = 0;
  /// [rows * active][width]
  const float* answers = nullptr;
  int width = 0;
  /// [rows][width]
  float* output = nullptr;
};

/// Adds up the weighted answers of each row's experts.
void blend(const blend_work& work, int rows, cudaStream_t stream);

} // namespace troupe::engine::cuda
