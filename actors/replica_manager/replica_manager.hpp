#pragma once

#include "actors/membership/protocol.hpp"
#include "actors/replica_manager/protocol.hpp"

namespace troupe::actors {

struct replica_manager_settings {
  address<accepts<start_worker, stop_worker>> agent;
  address<accepts<report_replicas>> membership;
  address<event_sink> recorder;
};

replica_manager_actor spawn_replica_manager(caf::actor_system& system,
                                            replica_manager_settings settings);

} // namespace troupe::actors
