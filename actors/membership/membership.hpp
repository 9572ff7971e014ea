#pragma once

#include <memory>
#include <vector>

#include "actors/membership/node_memory.hpp"
#include "actors/membership/protocol.hpp"

namespace troupe::actors {

struct membership_settings {
  /// The parts of the node's status that never change.
  cluster::node_status identity;
  std::vector<config::node_settings> configured;
  std::shared_ptr<node_memory> memory;
  std::shared_ptr<const actor_tree> tree;
  address<accepts<send_to_peer>> network;
  address<event_sink> recorder;
  std::vector<address<view_watcher>> watchers;
};

membership_actor spawn_membership(caf::actor_system& system, membership_settings settings);

} // namespace troupe::actors
