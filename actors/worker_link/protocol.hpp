#pragma once

#include "actors/framework/caf.hpp"
#include "actors/kv_courier/protocol.hpp"
#include "actors/router_shard/dispatch.hpp"
#include "cluster/types/replica_event.hpp"

namespace troupe::actors {

/// Every sequence of the attempt has ended or been cancelled.
struct attempt_finished {
  cluster::attempt_id attempt;
};

/// Hands a dispatch to the link's worker. `router` gets `attempt_finished`, unless the link ends
/// first: the router watches for that, and fails the attempt itself. Never send one twice.
///
/// The link holds an attempt back while another runs alone, or until it can run alone itself, and
/// sends `dispatch_placed` only when the worker gets it. If the client or the router ends, the link
/// cancels the attempt.
struct assign {
  dispatch work;
  accepts<attempt_finished> router;
};

/// Stands for one worker in the cluster, and ends when that worker does.
using worker_link_actor = accepts<assign, cancel_dispatch>::extend_with<kv_addressee>;

/// From a link to its agent. `worker_ended` here means that the link has given up on the worker and
/// ends. Nothing comes back.
struct worker_report {
  cluster::replica_id replica;
  cluster::replica_event event;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::attempt_finished)
TROUPE_LOCAL_MESSAGE(troupe::actors::assign)
TROUPE_LOCAL_MESSAGE(troupe::actors::worker_report)
