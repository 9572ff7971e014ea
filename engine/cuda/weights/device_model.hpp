#pragma once

#include <vector>

#include "engine/cuda/driver/allocations.hpp"
#include "engine/cuda/weights/weight_upload.hpp"
#include "engine/model/checkpoint.hpp"
#include "engine/types/replica.hpp"

namespace troupe::engine::cuda {

// Vectors are floats, padded like the rows that they go with. One that a model lacks is null.

struct device_norm {
  const float* scale = nullptr;
  const float* bias = nullptr;
};

/// The kernel that reads the product adds the bias.
struct device_linear {
  device_matrix matrix;
  const float* bias = nullptr;
};

struct device_layer {
  device_norm attention_norm;
  /// The heads of queries, keys and values.
  device_linear projection;
  const float* query_scale = nullptr;
  const float* key_scale = nullptr;
  /// Its inputs are padded head by head.
  device_linear attention_output;
  device_norm feed_forward_norm;
  device_matrix router;
  /// Any gates, and then the rest, each padded to its width.
  device_linear expand;
  device_linear contract;
};

/// A checkpoint in a GPU's memory.
struct device_model {
  architecture shape;
  quantization format = quantization::none;
  device_matrix token_embedding;
  device_matrix position_embedding;
  const float* inverse_frequencies = nullptr;
  std::vector<device_layer> layers;
  device_norm final_norm;
  device_matrix output;

  [[nodiscard]] int hidden_width() const { return width_of(static_cast<int>(shape.hidden_size)); }

  [[nodiscard]] head_counts heads() const {
    return {static_cast<int>(shape.heads), static_cast<int>(shape.kv_heads),
            static_cast<int>(shape.head_size)};
  }

  [[nodiscard]] std::size_t layer_elements() const {
    return std::size_t{2} * shape.kv_heads * page_keys * heads().width();
  }

  /// Of one KV block.
  [[nodiscard]] std::size_t block_elements() const { return layers.size() * layer_elements(); }
};

/// Gives each tensor its place, and adds what has to be put there to `uploads`, which point into
/// `source`. Embeddings, routers and the output matrix stay in bf16. Throws `model_error` for a
/// shape that the kernels do not take.
device_model arrange(const checkpoint& source, quantization format, allocations& memory,
                     std::vector<weight_upload>& uploads);

} // namespace troupe::engine::cuda
