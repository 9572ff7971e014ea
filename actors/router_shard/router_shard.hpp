#pragma once

#include <optional>

#include "actors/membership/report_use.hpp"
#include "actors/recorder/protocol.hpp"
#include "actors/router_shard/protocol.hpp"

namespace troupe::actors {

struct router_shard_settings {
  address<attempt_carrier> relay;
  address<event_sink> recorder;
  address<shard_load_sink> sharder;
  address<decision_sink> journal;
  address<accepts<report_use>> membership;
};

router_shard_actor spawn_router_shard(caf::actor_system& system, router_shard_settings settings);

} // namespace troupe::actors
