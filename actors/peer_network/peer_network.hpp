#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "actors/peer_network/protocol.hpp"
#include "actors/recorder/protocol.hpp"
#include "transport/socket/listener.hpp"
#include "transport/tls/context.hpp"

namespace troupe::actors {

struct peer_network_settings {
  std::string cluster;
  std::string node;
  /// It outlives any one network: accept on a duplicate. Null: the node has no peers.
  std::shared_ptr<const transport::listener> listener;
  /// Null: links are plain TCP.
  transport::tls::context tls;
  /// A channel that has none drops its frames.
  std::map<channel, address<peer_listener>> listeners;
  address<event_sink> recorder;
  /// The nodes that a network knew when it ended, for the next one made from these settings.
  std::shared_ptr<std::vector<std::string>> cut_off = std::make_shared<std::vector<std::string>>();
};

peer_network_actor spawn_peer_network(caf::actor_system& system, peer_network_settings settings);

} // namespace troupe::actors
