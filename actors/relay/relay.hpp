#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "actors/peer_network/protocol.hpp"
#include "actors/relay/protocol.hpp"

namespace troupe::actors {

struct relay_settings {
  std::string node;
  std::function<std::uint64_t()> random;
  address<peer_network_actor> network;
  /// Only watched: its links end with it.
  address<view_watcher> agent;
  /// Absent on a node that is no ingress.
  std::optional<address<accepts<quarantine_news>>> router;
};

using relay_actor = attempt_carrier::extend_with<worker_registry, peer_listener, view_watcher>;

/// The only actor on a request's path that knows whether a replica is on this node. The output of
/// one that is goes from its link straight to the client.
relay_actor spawn_relay(caf::actor_system& system, relay_settings settings);

} // namespace troupe::actors
