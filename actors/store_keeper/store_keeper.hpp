#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "actors/recorder/protocol.hpp"
#include "actors/store_keeper/protocol.hpp"
#include "transport/store/open_store.hpp"

namespace troupe::actors {

struct store_keeper_settings {
  std::string node;
  /// May block and throw, and is then called again.
  std::function<transport::store::opened_store()> open;
  address<store_client> controller;
  address<event_sink> recorder;
  /// False: it needs no thread, and so can run in virtual time.
  bool store_blocks = true;
  /// By all keepers made from these settings.
  std::shared_ptr<std::atomic<std::uint64_t>> elections_won =
      std::make_shared<std::atomic<std::uint64_t>>();
};

/// Keeps a durable store, on a thread of its own. No trouble with the store makes it fail.
store_keeper_actor spawn_store_keeper(caf::actor_system& system, store_keeper_settings settings);

} // namespace troupe::actors
