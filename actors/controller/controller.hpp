#pragma once

#include <cstdint>
#include <functional>

#include "actors/controller/protocol.hpp"
#include "actors/membership/protocol.hpp"

namespace troupe::actors {

struct controller_settings {
  /// For a store that is empty.
  cluster::desired_state seed;
  /// See `cluster::fill_grants`.
  bool keeps_room = true;
  std::function<std::uint64_t()> random;
  address<store_keeper_actor> store;
  address<accepts<report_leadership>> membership;
  address<accepts<send_to_peer>> network;
  address<event_sink> recorder;
};

controller_actor spawn_controller(caf::actor_system& system, controller_settings settings);

} // namespace troupe::actors
