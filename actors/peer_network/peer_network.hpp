#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "actors/peer_network/protocol.hpp"
#include "actors/recorder/protocol.hpp"
#include "transport/socket/listener.hpp"

namespace troupe::actors {

struct peer_network_settings {
  std::string cluster;
  std::string node;
  /// It outlives any one network: accept on a duplicate. Null: the node has no peers.
  std::shared_ptr<const transport::listener> listener;
  /// See `config::cluster_settings`.
  std::optional<std::filesystem::path> tls_dir;
  std::map<channel, address<peer_listener>> listeners;
  address<event_sink> recorder;
};

peer_network_actor spawn_peer_network(caf::actor_system& system, peer_network_settings settings);

} // namespace troupe::actors
