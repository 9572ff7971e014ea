#pragma once

#include "actors/framework/caf.hpp"
#include "actors/node_agent/protocol.hpp"

namespace troupe::actors {

/// Replaces the replica's worker once it has finished its sequences. Nothing comes back, and a
/// replica that this node does not run is ignored.
struct restart_replica {
  cluster::replica_id replica;
};

/// Drains every replica and starts no more. Safe to repeat.
struct close_replicas {};

/// Keeps the replicas that are assigned to its node running, and tells membership about them.
using replica_manager_actor =
    accepts<view_changed, replica_report, restart_replica, close_replicas>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::restart_replica)
TROUPE_LOCAL_MESSAGE(troupe::actors::close_replicas)
