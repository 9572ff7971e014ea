#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "actors/ingress/ingress.hpp"
#include "actors/membership/node_memory.hpp"
#include "actors/peer_network/peer_network.hpp"
#include "actors/recorder/event_archive.hpp"
#include "actors/supervisor/actor_tree.hpp"
#include "transport/store/open_store.hpp"

namespace troupe::actors {

/// What a node in virtual time has in place of sockets, threads, files and the wall clock. It needs
/// all of them, and no `state_dir`.
struct node_stand_ins {
  std::function<peer_network_actor(caf::actor_system&, peer_network_settings)> spawn_network;
  std::function<ingress_actor(caf::actor_system&, ingress_settings)> spawn_ingress;
  /// No call of the store may block.
  std::function<transport::store::opened_store()> open_store;
  std::function<std::chrono::milliseconds()> unix_time;
  std::shared_ptr<node_memory> memory;
  std::shared_ptr<event_archive> events;
  std::shared_ptr<actor_tree> tree;
};

} // namespace troupe::actors
