#pragma once

#include <string>

#include "actors/ingress/protocol.hpp"
#include "actors/node_agent/protocol.hpp"
#include "actors/replica_manager/protocol.hpp"
#include "actors/router_shard/protocol.hpp"
#include "cluster/types/plan.hpp"

namespace troupe::actors {

struct replica_manager_settings {
  cluster::endpoint_plan plan;
  std::string node;
  node_agent_actor agent;
  accepts<open_route, close_route> router;
  accepts<replicas_changed> ingress;
  accepts<replicas_settled> parent;
};

replica_manager_actor spawn_replica_manager(caf::actor_system& system,
                                            replica_manager_settings settings);

} // namespace troupe::actors
