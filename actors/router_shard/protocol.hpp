#pragma once

#include "actors/framework/caf.hpp"
#include "actors/router_shard/dispatch.hpp"
#include "actors/worker_link/protocol.hpp"

namespace troupe::actors {

/// The replica takes dispatches until it is closed or its link ends. Nothing comes back.
struct open_route {
  cluster::replica_id replica;
  worker_link_actor link;
};

/// The replica takes no more dispatches; those that it has go on. Safe to repeat.
struct close_route {
  cluster::replica_id replica;
};

using router_shard_actor =
    accepts<dispatch, cancel_dispatch, attempt_finished, open_route, close_route>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::open_route)
TROUPE_LOCAL_MESSAGE(troupe::actors::close_route)
