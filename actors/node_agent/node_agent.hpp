#pragma once

#include "actors/node_agent/protocol.hpp"
#include "transport/process/child_process.hpp"

namespace troupe::actors {

/// `worker_command` starts a process that calls `run_worker_process`.
node_agent_actor spawn_node_agent(caf::actor_system& system,
                                  transport::child_command worker_command);

} // namespace troupe::actors
