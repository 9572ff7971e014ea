#pragma once

#include <cmath>
#include <cstdint>

#include "engine/model/architecture.hpp"

namespace troupe::test {

struct llama_sizes {
  std::uint32_t vocabulary = 210;
  std::uint32_t layers = 2;
  std::uint32_t hidden = 64;
  std::uint32_t inner = 70;
  std::uint32_t heads = 2;
  std::uint32_t kv_heads = 1;
  std::uint32_t head_size = 64;
};

inline engine::architecture llama_shape(const llama_sizes& sizes) {
  const auto head_size = static_cast<float>(sizes.head_size);
  engine::rotary_positions rotary;
  for (std::uint32_t pair = 0; pair < sizes.head_size / 2; ++pair) {
    rotary.inverse_frequencies.push_back(std::pow(1e4F, -2 * static_cast<float>(pair) / head_size));
  }
  return {.family = "llama",
          .vocabulary_size = sizes.vocabulary,
          .max_context = 8192,
          .hidden_size = sizes.hidden,
          .heads = sizes.heads,
          .kv_heads = sizes.kv_heads,
          .head_size = sizes.head_size,
          .attention_scale = 1 / std::sqrt(head_size),
          .norm_epsilon = 1e-5F,
          .rotary = rotary,
          .layers = {sizes.layers, engine::layer_shape{.feed_forward_size = sizes.inner}}};
}

} // namespace troupe::test
