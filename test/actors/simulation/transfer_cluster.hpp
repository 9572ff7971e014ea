#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "test/actors/simulation/simulated_cluster.hpp"

namespace troupe::test::simulation {

struct transfer_layout {
  /// The nodes that run workers.
  std::uint32_t hosts = 1;
  /// The only controller and ingress is a node without workers, and not the first host.
  bool has_front_node = false;
  /// With no prefillers they are plain replicas.
  std::uint32_t decoders = 1;
  std::uint32_t prefillers = 0;
  std::uint32_t kv_blocks = 64;
  /// Of the 16 that a node has.
  std::uint64_t gibibytes_each = 1;
  /// For `TROUPE_WORKER_FAULTS`. A step takes 50 ms.
  std::string pace = "slow_step_ms=35";
  config::target_settings targets;
};

/// A small cluster with one ingress, which is its first node.
class transfer_cluster : public simulated_cluster {
public:
  using simulated_cluster::simulated_cluster;

  /// Returns once all replicas are ready.
  void start(const transfer_layout& layout);

  std::uint64_t send(const request_plan& plan) { return audience.send(nodes.front().door(), plan); }
  /// One that shares no block with any other.
  std::vector<engine::token_id> new_prompt(std::size_t tokens);
  /// Of its first choice.
  [[nodiscard]] std::size_t tokens_of(std::uint64_t request) const;

  /// Until the request has more tokens than now, or has ended.
  void await_output(std::uint64_t request, duration limit);
  /// Until no worker that runs holds a block or has a transfer, by its own word and by its node's.
  void await_empty_pools(duration limit);

private:
  std::uint32_t prompts_ = 0;
};

} // namespace troupe::test::simulation
