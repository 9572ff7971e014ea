#pragma once

#include <cstdint>
#include <functional>

#include "actors/admin_desk/command_clerk.hpp"
#include "actors/admin_desk/protocol.hpp"
#include "actors/peer_network/protocol.hpp"

namespace troupe::actors {

/// Runs on every node. It takes its ingress's commands to the desk of the leader or of the node
/// concerned, and carries out those that reach it.
using admin_desk_actor = command_runner::extend_with<peer_listener, view_watcher>;

struct admin_desk_settings {
  std::function<std::uint64_t()> random;
  address<accepts<send_to_peer>> network;
  command_clerk clerk;
};

admin_desk_actor spawn_admin_desk(caf::actor_system& system, admin_desk_settings settings);

} // namespace troupe::actors
