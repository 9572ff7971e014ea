#pragma once

#include "actors/recorder/protocol.hpp"
#include "actors/router_shard/protocol.hpp"
#include "cluster/routing/router.hpp"

namespace troupe::actors {

struct router_shard_settings {
  address<attempt_carrier> relay;
  address<event_sink> recorder;
  cluster::router_limits limits;
};

router_shard_actor spawn_router_shard(caf::actor_system& system, router_shard_settings settings);

} // namespace troupe::actors
