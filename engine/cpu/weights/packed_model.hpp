#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/cpu/kernels/kernel_set.hpp"
#include "engine/cpu/weights/outlier_channels.hpp"
#include "engine/cpu/weights/packing_plan.hpp"
#include "engine/model/checkpoint.hpp"

namespace troupe::engine::cpu {

struct packed_feed_forward {
  /// A group of gate outputs, then the matching group of up outputs, and so on; or up alone.
  packed_matrix expand;
  packed_matrix contract;
};

struct packed_layer {
  normalization attention_norm;
  /// All query heads, then the key heads, then the value heads, each `head_width` wide.
  packed_matrix projection;
  std::optional<normalization> query_norm;
  std::optional<normalization> key_norm;
  packed_matrix attention_output;
  normalization feed_forward_norm;
  std::optional<packed_matrix> router;
  std::vector<packed_feed_forward> feed_forward;

  [[nodiscard]] const packed_matrix& after_attention() const {
    return router ? *router : feed_forward.front().expand;
  }
};

/// A model as the kernels read it. It owns its norms and biases; the matrices are views.
struct packed_model {
  packed_model() = default;
  packed_model(const packed_model&) = delete;
  packed_model& operator=(const packed_model&) = delete;

  architecture shape;
  /// The hidden size and the head size, with padding.
  std::size_t hidden_width = 0;
  std::size_t head_width = 0;
  packed_matrix token_embedding;
  std::optional<packed_matrix> position_embedding;
  std::vector<packed_layer> layers;
  normalization final_norm;
  /// Absent: tied to `token_embedding`.
  std::optional<packed_matrix> output;
  std::vector<outlier_channel> outliers;
  std::vector<std::vector<float>> vectors;

  [[nodiscard]] const packed_matrix& to_logits() const {
    return output ? *output : token_embedding;
  }

  [[nodiscard]] const packed_matrix& after_layer(std::size_t layer) const {
    return layer + 1 < layers.size() ? layers[layer + 1].projection : to_logits();
  }
};

/// Fills in all of `model` but the outliers and the matrices' data, and returns the plan that makes
/// that. Throws `model_error` for a shape that the kernels cannot run.
packing_plan arrange(const checkpoint& source, quantization format, packed_model& model);

} // namespace troupe::engine::cpu
