#pragma once

#include <string>

#include "actors/framework/caf.hpp"
#include "actors/worker_link/protocol.hpp"
#include "cluster/types/replica_event.hpp"

namespace troupe::actors {

/// From the agent: this node's replica has loaded, and takes dispatches at this link. The agent
/// repeats it with each view, for a relay that has been restarted. Nothing comes back.
struct worker_arrived {
  cluster::replica_id replica;
  worker_link_actor link;
};

/// From the agent, within moments of that link's end, once it knows why. If the agent itself fails,
/// none comes. Nothing comes back.
struct worker_departed {
  cluster::replica_id replica;
  worker_link_actor link;
  cluster::end_cause cause = cluster::end_cause::stopped;
  std::string error;
};

using worker_registry = accepts<worker_arrived, worker_departed>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::worker_arrived)
TROUPE_LOCAL_MESSAGE(troupe::actors::worker_departed)
