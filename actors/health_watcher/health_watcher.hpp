#pragma once

#include <memory>

#include "actors/health_watcher/protocol.hpp"
#include "actors/node_agent/worker_launcher.hpp"
#include "actors/worker_link/protocol.hpp"

namespace troupe::actors {

struct health_watcher_settings {
  cluster::replica_id replica;
  /// Weak, so that the agent alone decides when a process is reaped.
  std::weak_ptr<const launched_worker> process;
  examinee link;
  /// It reports `worker_health_changed` too.
  accepts<worker_stuck, worker_report> agent;
};

using health_watcher_actor = accepts<testimony>;

/// Examines one worker until it is stopped. It keeps only clocks, so another can take its place.
health_watcher_actor spawn_health_watcher(caf::actor_system& system,
                                          health_watcher_settings settings);

} // namespace troupe::actors
