#pragma once

#include <memory>
#include <string>

#include "actors/recorder/protocol.hpp"
#include "actors/supervisor/actor_tree.hpp"
#include "transport/store/store_site.hpp"

namespace troupe::actors {

/// It sends this to itself, and takes nothing else.
struct etcd_due {};

using etcd_keeper_actor = accepts<etcd_due>;

struct etcd_keeper_settings {
  transport::store::store_site site;
  address<event_sink> recorder;
  std::shared_ptr<actor_tree> tree;
  /// Its own, in the tree. The process shows below it.
  std::string path;
};

/// Keeps this node's member of etcd running, from a thread of its own, and never gives up on it.
etcd_keeper_actor spawn_etcd_keeper(caf::actor_system& system, etcd_keeper_settings settings);

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::etcd_due)
