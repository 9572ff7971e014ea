#pragma once

#include "actors/router_shard/protocol.hpp"
#include "cluster/routing/router.hpp"

namespace troupe::actors {

router_shard_actor spawn_router_shard(caf::actor_system& system, cluster::router_limits limits);

} // namespace troupe::actors
