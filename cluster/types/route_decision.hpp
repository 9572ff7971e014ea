#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cluster/types/dispatch.hpp"
#include "cluster/types/model_units.hpp"

namespace troupe::cluster {

/// What a router expected of one replica for one attempt.
struct weighed_replica {
  replica_location location;
  std::uint64_t cached_tokens = 0;
  /// Until it could begin the prompt, and then for the prompt.
  double wait_seconds = 0;
  double prompt_seconds = 0;
  /// The lowest wins, among replicas that are otherwise equally fit.
  double score = 0;
  std::uint32_t streams = 0;
  std::uint32_t free_kv_blocks = 0;
  /// The sharder has given it the attempt's key.
  bool owns_key = false;
};

/// Why an attempt went where it did, or was refused.
struct route_decision {
  /// One line for a person.
  std::string reason;
  /// In model units.
  work_cost expected_price;
  /// The time that it has spent at the router.
  double queued_seconds = 0;
  latency_targets targets;
  /// Replicas in its tenant's subset.
  std::uint32_t subset = 0;
  /// The best few, starting with the chosen one.
  std::vector<weighed_replica> replicas;
};

} // namespace troupe::cluster
