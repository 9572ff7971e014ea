#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/runtime_settings.hpp"
#include "engine/types/gpus.hpp"
#include "engine/types/kv_transfer.hpp"
#include "engine/types/model_source.hpp"
#include "engine/types/ranks.hpp"

namespace troupe::engine {

enum class quantization : std::uint8_t { none, int8 };

/// The share of a machine that one worker may use. It sizes its threads and pools from this.
struct resource_grant {
  /// Compute threads.
  std::uint32_t threads = 1;
  /// The machine's own. Without a GPU it is for weights and KV pool together.
  std::uint64_t memory_bytes = 0;
  /// One at most for our own engine.
  std::vector<gpu_grant> gpus;

  bool operator==(const resource_grant&) const = default;
};

/// What a worker is told to run.
struct replica_spec {
  model_source source;
  quantization quantize = quantization::none;
  /// Absent: the model's own limit.
  std::optional<std::uint32_t> max_context;
  resource_grant grant;
  /// Overrides the size of the KV pool that the grant would give.
  std::optional<std::uint32_t> kv_blocks;
  transfer_site site;
  /// A node always fills in its `kind`.
  config::runtime_settings runtime;
  /// As the endpoint's settings have them.
  std::string endpoint;
  std::string model;
  bool is_cpu_only = false;
  /// Where each rank of its replica is, and which of them it is. Empty: it is the only one.
  std::vector<kv_peer> ranks;
  std::uint32_t own_rank = 0;

  [[nodiscard]] rank_id rank() const {
    return {own_rank, ranks.empty() ? 1 : static_cast<std::uint32_t>(ranks.size())};
  }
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
  /// Hashes the contents of its weights and its config, so it is the same on every machine.
  std::string weights_id;
  /// The most that a step holds. 0 from a release that did not tell.
  std::uint32_t step_tokens = 0;
  /// Any other takes jobs, and has no KV blocks.
  config::runtime_kind runtime = config::runtime_kind::troupe;
  /// How many jobs an outside engine works on at once, beside its probes.
  std::uint32_t slots = 0;
  /// Its jobs are sized in rows, not in tokens.
  bool counts_rows = false;
  /// Of one of a sequence's `picture_rows`. 0: its model takes none.
  std::uint32_t picture_row_bytes = 0;

  bool operator==(const replica_facts&) const = default;
};

/// A replica's load after its latest step.
struct replica_load {
  std::uint32_t running = 0;
  std::uint32_t waiting = 0;
  /// In use by sequences or transfers.
  std::uint32_t kv_blocks_held = 0;
  /// Kept only for their prefix.
  std::uint32_t kv_blocks_cached = 0;
  /// Totals since the start.
  std::uint64_t steps = 0;
  std::uint64_t preemptions = 0;
  /// Of the held blocks, those that no sequence holds: being written by a peer, and being read.
  std::uint32_t kv_blocks_inbound = 0;
  std::uint32_t kv_blocks_outbound = 0;
  /// Under way, in either direction.
  std::uint32_t transfers = 0;
  /// That it has yet to compute.
  std::uint64_t prompt_tokens = 0;
  /// What one of those has lately taken. 0 until it has been measured.
  std::uint32_t nanoseconds_per_prompt_token = 0;

  bool operator==(const replica_load&) const = default;
};

} // namespace troupe::engine
