#pragma once

#include <string>

#include "actors/kv_courier/protocol.hpp"
#include "actors/peer_network/protocol.hpp"
#include "actors/relay/protocol.hpp"

namespace troupe::actors {

struct kv_courier_settings {
  std::string node;
  address<peer_network_actor> network;
};

using kv_courier_actor = accepts<post_letter, worker_arrived>::extend_with<peer_listener>;

/// Carries the letters of transfers between workers, and tells each worker when a peer that it has
/// dealt with is gone. The blocks never come this way.
kv_courier_actor spawn_kv_courier(caf::actor_system& system, kv_courier_settings settings);

} // namespace troupe::actors
