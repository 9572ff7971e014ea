#pragma once

#include <string>
#include <vector>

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

/// Nothing more comes for them.
struct attempts_lost {
  cluster::attempt_loss loss;
};

using attempt_sender = accepts<attempt_finished, attempts_lost>;

/// Takes a dispatch to a replica on any node, and its output back to its client. Unless all of it
/// is cancelled first, `router` gets `attempt_finished` or `attempts_lost`, within seconds of
/// whatever goes wrong on the way. If the relay or the router ends, the attempt is cancelled and
/// nobody is told. Never send one twice.
struct carry_attempt {
  cluster::replica_location target;
  dispatch work;
  attempt_sender router;
};

/// From one router, through the relays, to all others. Nothing comes back, and it may be lost.
struct quarantine_news {
  std::vector<cluster::quarantined_input> inputs;
};

/// The part of a relay that its node's router uses.
using attempt_carrier = accepts<carry_attempt, cancel_dispatch, quarantine_news>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::worker_arrived)
TROUPE_LOCAL_MESSAGE(troupe::actors::worker_departed)
TROUPE_LOCAL_MESSAGE(troupe::actors::attempts_lost)
TROUPE_LOCAL_MESSAGE(troupe::actors::carry_attempt)
TROUPE_LOCAL_MESSAGE(troupe::actors::quarantine_news)
