#pragma once

#include "actors/framework/caf.hpp"
#include "actors/router_shard/dispatch.hpp"

namespace troupe::actors {

/// Every sequence of the attempt has ended or been cancelled.
struct attempt_finished {
  cluster::attempt_id attempt;
};

/// Hands a dispatch to the link's worker. `router` gets `attempt_finished`, unless the link ends
/// first: the router watches for that, and fails the attempt itself. Never send one twice.
struct assign {
  dispatch work;
  accepts<attempt_finished> router;
};

/// Stands for one worker in the cluster, and ends when that worker does.
using worker_link_actor = accepts<assign, cancel_dispatch>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::attempt_finished)
TROUPE_LOCAL_MESSAGE(troupe::actors::assign)
