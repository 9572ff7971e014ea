#pragma once

#include <chrono>
#include <vector>

#include "actors/framework/caf.hpp"
#include "cluster/types/shards.hpp"

namespace troupe::actors {

inline constexpr std::chrono::seconds shard_report_interval{2};

/// From this node's router, at that interval, with one load for each domain that has replicas. For
/// each whose generation is behind, `shards_planned` follows sooner or later. It may be lost.
struct report_shard_loads {
  std::vector<cluster::shard_load> loads;
};

/// To the router. Nothing comes back.
struct shards_planned {
  cluster::shard_plan plan;
};

using shard_load_sink = accepts<report_shard_loads>;
using shard_follower = accepts<shards_planned>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::report_shard_loads)
TROUPE_LOCAL_MESSAGE(troupe::actors::shards_planned)
