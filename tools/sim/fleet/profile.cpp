#include "tools/sim/fleet/profile.hpp"

#include <algorithm>

#include "engine/types/ids.hpp"
#include "tools/sim/fleet/model.hpp"

namespace troupe::tools::sim {

std::uint32_t profile::longest_request() const {
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(max_context, std::uint64_t{kv_blocks} * engine::block_tokens));
}

engine::replica_facts profile::facts() const {
  return {.numerics_id = "simulated",
          .vocabulary_size = vocabulary_size,
          .max_context = max_context,
          .kv_blocks = kv_blocks,
          .threads = 1,
          .step_tokens = costs.step_tokens};
}

profile default_profile() {
  // Llama 3.1 8B. Its keys and values are a quarter as wide as its queries.
  constexpr double layers = 32;
  constexpr double width = 4096;
  constexpr double kv_width = 1024;
  constexpr double mlp_width = 14336;
  constexpr double vocabulary = 128256;
  constexpr double value_bytes = 2;
  constexpr double layer_weights = layers * width * (2 * width + 2 * kv_width + 3 * mlp_width);
  constexpr double head_weights = vocabulary * width;
  constexpr double kv_bytes_per_token = 2 * layers * kv_width * value_bytes;

  // The H100 SXM's data sheet, each figure times the share of it that is assumed to be of use.
  constexpr double operations_per_second = 989e12 * 0.6;
  constexpr double bytes_per_second = 3.35e12 * 0.8;
  constexpr double memory_bytes = 80e9 * 0.9;

  constexpr double pool_bytes = memory_bytes - (value_bytes * (layer_weights + 2 * head_weights));
  return {.description =
              "an 8B model in bf16 on an H100, computed from published figures, not measured",
          .costs = {.step_seconds = value_bytes * (layer_weights + head_weights) / bytes_per_second,
                    .token_seconds = 2 * layer_weights / operations_per_second,
                    .readout_seconds = 2 * head_weights / operations_per_second,
                    .attended_seconds = 4 * layers * width / operations_per_second,
                    .context_seconds = kv_bytes_per_token / bytes_per_second,
                    .step_tokens = 2048},
          .kv_blocks =
              static_cast<std::uint32_t>(pool_bytes / (kv_bytes_per_token * engine::block_tokens)),
          .max_context = 131072};
}

} // namespace troupe::tools::sim
