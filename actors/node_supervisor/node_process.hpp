#pragma once

#include "actors/node_supervisor/node_setup.hpp"

namespace troupe::actors {

/// Those that this process would use as that node.
engine::gpu_inventory visible_gpus(const config::node_settings& node);

/// Runs this process as a node. After SIGTERM or SIGINT it returns once running requests have
/// finished. Call it before any other thread starts.
///
/// Throws `std::runtime_error`, with one line for the user, if the node fails or if a second signal
/// cuts requests short. Its workers are gone by then.
void run_node_process(node_setup setup);

} // namespace troupe::actors
