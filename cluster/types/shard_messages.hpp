#pragma once

#include <variant>
#include <vector>

#include "cluster/types/shards.hpp"

// What nodes say to each other about shards. Any of it may be lost, as the next report mends that.

namespace troupe::cluster {

/// From an ingress to the leader. A plan comes back for each load whose generation is behind, and
/// `shard_plan_wanted` for each that is ahead.
struct shard_report {
  std::vector<shard_load> loads;

  bool operator==(const shard_report&) const = default;
};

/// From a leader that has not yet got so far. The plan comes back.
struct shard_plan_wanted {
  shard_domain domain;

  bool operator==(const shard_plan_wanted&) const = default;
};

using shard_message = std::variant<shard_report, shard_plan_wanted, shard_plan>;

} // namespace troupe::cluster
