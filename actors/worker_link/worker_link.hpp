#pragma once

#include "actors/framework/address.hpp"
#include "actors/framework/process_link.hpp"
#include "actors/health_watcher/protocol.hpp"
#include "actors/worker_link/protocol.hpp"
#include "cluster/types/ids.hpp"
#include "engine/types/replica.hpp"

namespace troupe::actors {

struct worker_link_settings {
  cluster::replica_id replica;
  engine::replica_spec spec;
  accepts<worker_report> agent;
  address<accepts<post_letter>> courier;
};

/// Has the link end once its attempts and transfers have finished, and at the latest after `limit`.
/// It reports nothing until then. Safe to repeat: the earliest limit holds.
struct drain_link {
  std::chrono::seconds limit{};
};

/// The link as its own node holds it: it also takes the frames of its worker.
using local_worker_link =
    worker_link_actor::extend_with<frame_receiver, examinee, accepts<drain_link>>;

/// Waits for a worker's `hello`, and has it load the model. It reports `worker_loaded` once the
/// worker has also answered its first probes.
local_worker_link spawn_worker_link(caf::actor_system& system, worker_link_settings settings);

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::drain_link)
