#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/types/model_source.hpp"

namespace troupe::engine {

enum class quantization : std::uint8_t { none, int8 };

/// The share of a machine that one worker may use. It sizes its threads and pools from this.
struct resource_grant {
  /// Compute threads.
  std::uint32_t threads = 1;
  /// For weights and KV pool together.
  std::uint64_t memory_bytes = 0;

  bool operator==(const resource_grant&) const = default;
};

/// What a replica is told to run.
struct replica_spec {
  model_source source;
  quantization quantize = quantization::none;
  /// Absent: the model's own limit.
  std::optional<std::uint32_t> max_context;
  resource_grant grant;
  /// Overrides the size of the KV pool that the grant would give.
  std::optional<std::uint32_t> kv_blocks;
};

/// What a replica knows about itself once it has loaded.
struct replica_facts {
  /// Replicas with equal ids give bit-identical logits.
  std::string numerics_id;
  std::uint32_t vocabulary_size = 0;
  std::uint32_t max_context = 0;
  std::uint32_t kv_blocks = 0;
  std::uint64_t kv_block_bytes = 0;
  std::uint64_t weight_bytes = 0;
  std::uint32_t threads = 0;

  bool operator==(const replica_facts&) const = default;
};

/// A replica's load after its latest step.
struct replica_load {
  std::uint32_t running = 0;
  std::uint32_t waiting = 0;
  /// In use by sequences.
  std::uint32_t kv_blocks_held = 0;
  /// Kept only for their prefix.
  std::uint32_t kv_blocks_cached = 0;
  /// Totals since the start.
  std::uint64_t steps = 0;
  std::uint64_t preemptions = 0;

  bool operator==(const replica_load&) const = default;
};

} // namespace troupe::engine
