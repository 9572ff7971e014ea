#pragma once

#include <memory>
#include <optional>

#include "actors/peer_network/protocol.hpp"
#include "actors/recorder/protocol.hpp"
#include "actors/sharder/protocol.hpp"
#include "actors/sharder/shard_board.hpp"

namespace troupe::actors {

struct sharder_settings {
  address<peer_network_actor> network;
  address<event_sink> recorder;
  /// Present on an ingress.
  std::optional<address<shard_follower>> router;
  std::shared_ptr<shard_board> board;
};

using sharder_actor = shard_load_sink::extend_with<view_watcher, peer_listener>;

/// Takes its router's loads to the leader's sharder and brings the plans back. On the leader it
/// also makes them.
sharder_actor spawn_sharder(caf::actor_system& system, sharder_settings settings);

} // namespace troupe::actors
