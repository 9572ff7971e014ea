#pragma once

#include <memory>
#include <optional>

#include "actors/framework/address.hpp"
#include "actors/store_keeper/protocol.hpp"

namespace troupe::actors {

struct volatile_keeper_settings {
  /// Outlives any one keeper, and not the process.
  std::shared_ptr<std::optional<cluster::desired_state>> state;
  address<store_client> controller;
};

/// The store of `troupe serve`, which has one node and starts from its command line each time.
store_keeper_actor spawn_volatile_keeper(caf::actor_system& system,
                                         volatile_keeper_settings settings);

} // namespace troupe::actors
