#pragma once

#include <memory>
#include <optional>
#include <string>

#include "actors/gpu_watcher/protocol.hpp"
#include "actors/membership/report_use.hpp"
#include "actors/node_agent/protocol.hpp"
#include "actors/node_agent/worker_launcher.hpp"
#include "actors/recorder/protocol.hpp"
#include "actors/relay/protocol.hpp"
#include "actors/supervisor/actor_tree.hpp"

namespace troupe::actors {

struct node_agent_settings {
  worker_launcher launch;
  address<accepts<replica_report>> manager;
  address<worker_registry> registry;
  address<event_sink> recorder;
  /// It lists its children there, under its own `path`.
  std::shared_ptr<actor_tree> tree;
  std::string path;
  address<accepts<post_letter, worker_arrived>> courier;
  address<accepts<report_spares>> membership;
  /// Absent on a node without GPUs.
  std::optional<address<gpu_watcher_actor>> gpus;
};

node_agent_actor spawn_node_agent(caf::actor_system& system, node_agent_settings settings);

} // namespace troupe::actors
