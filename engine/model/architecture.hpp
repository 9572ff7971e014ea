#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace troupe::engine {

enum class norm_kind : std::uint8_t { rms, layer };

enum class feed_forward_kind : std::uint8_t {
  /// down(silu(gate(x)) * up(x))
  gated_silu,
  /// down(gelu(up(x))), with the tanh form of gelu
  gelu,
};

/// Rotates dimensions i and i + head_size / 2 of each query and key head by the angle
/// position * inverse_frequencies[i], a product of floats.
struct rotary_positions {
  /// [head_size / 2], with any rope scaling applied.
  std::vector<float> inverse_frequencies;
  /// Multiplies every sine and cosine.
  float magnitude = 1;
};

/// Each token goes to its `active` likeliest experts, weighted by the router's softmax.
struct expert_routing {
  std::uint32_t experts = 0;
  std::uint32_t active = 0;
  /// Scale the chosen weights so that they sum to 1.
  bool normalize = false;
};

struct layer_shape {
  /// Present: a token sees this many positions, its own included.
  std::optional<std::uint32_t> sliding_window;
  /// Of the dense block, or of each expert.
  std::uint32_t feed_forward_size = 0;
  std::optional<expert_routing> routing;
};

/// A decoder-only transformer with a norm before each block. Every family reduces to this, so no
/// device knows a family by name.
struct architecture {
  std::string family;
  std::uint32_t vocabulary_size = 0;
  std::uint32_t max_context = 0;
  std::uint32_t hidden_size = 0;
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  std::uint32_t head_size = 0;
  /// Multiplies each query-key product.
  float attention_scale = 1;
  norm_kind norm = norm_kind::rms;
  float norm_epsilon = 0;
  feed_forward_kind feed_forward = feed_forward_kind::gated_silu;
  /// Absent: positions are learned embeddings.
  std::optional<rotary_positions> rotary;
  std::vector<layer_shape> layers;
  bool takes_pictures = false;
  /// False for a vision tower, where each token sees its whole segment. Only the CPU runs those.
  bool is_causal = true;

  [[nodiscard]] std::uint32_t picture_row_bytes() const {
    return takes_pictures ? 2 * hidden_size : 0;
  }
};

} // namespace troupe::engine
