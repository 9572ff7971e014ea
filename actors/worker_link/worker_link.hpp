#pragma once

#include "actors/framework/process_link.hpp"
#include "actors/worker_link/protocol.hpp"
#include "cluster/types/ids.hpp"
#include "engine/types/replica.hpp"

namespace troupe::actors {

struct worker_link_settings {
  cluster::replica_id replica;
  engine::replica_spec spec;
  accepts<worker_report> agent;
};

/// The link as its agent holds it: it also takes the frames of its worker.
using local_worker_link = worker_link_actor::extend_with<frame_receiver>;

/// Waits for a worker's `hello`, and has it load the model.
local_worker_link spawn_worker_link(caf::actor_system& system, worker_link_settings settings);

} // namespace troupe::actors
