#pragma once

#include "actors/framework/caf.hpp"
#include "actors/worker_link/protocol.hpp"
#include "cluster/types/ids.hpp"
#include "cluster/types/replica_event.hpp"
#include "engine/types/replica.hpp"

namespace troupe::actors {

struct replica_report {
  cluster::replica_id replica;
  cluster::replica_event event;
  /// Where the replica's dispatches go.
  worker_link_actor link;
};

/// Starts a worker process and its link. `manager` gets a `replica_report` for each event, and
/// `worker_ended` only once the process is gone. Safe to repeat: a replica that has a worker keeps
/// it.
struct start_worker {
  cluster::replica_id replica;
  engine::replica_spec spec;
  accepts<replica_report> manager;
};

/// Its workers end when it does.
using node_agent_actor = accepts<start_worker>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::replica_report)
TROUPE_LOCAL_MESSAGE(troupe::actors::start_worker)
