#pragma once

#include <cstddef>
#include <vector>

#include "engine/model/checkpoint.hpp"

namespace troupe::engine::cpu {

/// An input of the output matrix that the final norm makes far larger than the rest. GPT-2 has
/// five, with values near 200 beside others near 0.3. Rounding one would swamp its whole int8
/// group, and magnify the rounding of its weights, so its share of the logits is computed in
/// floats.
struct outlier_channel {
  std::size_t index = 0;
  /// One for each token of the vocabulary.
  std::vector<float> weights;
};

inline constexpr std::size_t max_outlier_channels = 16;

/// Most models have none, and then no weight is read.
std::vector<outlier_channel> find_outlier_channels(const norm_weights& final_norm,
                                                   const weight_tensor& output);

} // namespace troupe::engine::cpu
