#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/plan.hpp"
#include "cluster/types/views.hpp"
#include "transport/process/child_process.hpp"
#include "transport/socket/listener.hpp"

namespace troupe::actors {

struct node_settings {
  std::string name;
  std::shared_ptr<const transport::listener> listener;
  std::optional<std::string> api_key;
  std::string admin_token;
  transport::child_command worker_command;
  /// The node stops if one of these cannot be served.
  std::vector<cluster::endpoint_plan> endpoints;
  /// Called once, on another thread, after `/ready` has turned 200.
  std::function<void(const std::vector<cluster::replica_view>&)> on_ready;
};

/// Runs this process as a node. After SIGTERM or SIGINT it returns once running requests have
/// finished. Call it before any other thread starts.
///
/// Throws `std::runtime_error`, with one line for the user, if the node fails or if a second signal
/// cuts requests short. Its workers are gone by then.
void run_node_process(node_settings settings);

} // namespace troupe::actors
