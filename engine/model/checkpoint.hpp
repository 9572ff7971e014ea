#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/model/architecture.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::engine {

/// A weight matrix of [rows][columns], read on demand from the model's mapped files, whatever its
/// stored type and orientation, and with any adapter merged in. A vector has one row.
struct weight_tensor {
  std::uint32_t rows = 0;
  std::uint32_t columns = 0;
  /// Fills `out`, of `columns` floats. Any thread may call it. It keeps the files mapped.
  std::function<void(std::uint32_t row, std::span<float> out)> read_row;
};

/// y = weight x + bias, so the weight has one row for each output.
struct linear_weights {
  weight_tensor weight;
  std::optional<weight_tensor> bias;
};

struct norm_weights {
  weight_tensor scale;
  std::optional<weight_tensor> bias;
};

struct feed_forward_weights {
  /// With `gated_silu` only.
  std::optional<linear_weights> gate;
  linear_weights up;
  linear_weights down;
};

struct layer_weights {
  norm_weights attention_norm;
  linear_weights query;
  linear_weights key;
  linear_weights value;
  /// RMS norms over each head, before the rotation. A layer has both or neither.
  std::optional<norm_weights> query_norm;
  std::optional<norm_weights> key_norm;
  linear_weights attention_output;
  norm_weights feed_forward_norm;
  /// With expert routing only.
  std::optional<linear_weights> router;
  /// The dense block, or each expert.
  std::vector<feed_forward_weights> feed_forward;
};

/// A model's files, checked against its config and named by role instead of by family.
struct checkpoint {
  architecture shape;
  /// [vocabulary_size][hidden_size]
  weight_tensor token_embedding;
  /// [max_context][hidden_size], without rotary positions only.
  std::optional<weight_tensor> position_embedding;
  std::vector<layer_weights> layers;
  norm_weights final_norm;
  /// Absent: tied to `token_embedding`.
  std::optional<weight_tensor> output;
  /// Hex digits that change whenever a file of the model or its adapter does.
  std::string fingerprint;
};

/// Reads headers only, so it is quick for a model of any size. Throws `model_error`.
checkpoint open_checkpoint(const model_source& source);

} // namespace troupe::engine
