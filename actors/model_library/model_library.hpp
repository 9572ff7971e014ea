#pragma once

#include <functional>

#include "actors/membership/protocol.hpp"
#include "actors/recorder/protocol.hpp"
#include "cluster/models/fetch_order.hpp"

namespace troupe::actors {

class model_exchange;

/// Starts on an order, and returns at once. It calls `done` once, from any thread.
using model_fetcher = std::function<void(const cluster::fetch_order& order,
                                         std::function<void(cluster::fetch_result)> done)>;

/// Gets the files of the models that this node's replicas run, and on an ingress those of every
/// endpoint. It tries a model that fails again, after a pause that grows.
using model_library_actor = view_watcher::extend_with<peer_listener>;

struct model_library_settings {
  model_fetcher fetch;
  /// Null for a node that shares no files.
  model_exchange* exchange = nullptr;
  address<accepts<report_models>> membership;
  address<peer_network_actor> network;
  address<event_sink> recorder;
};

model_library_actor spawn_model_library(caf::actor_system& system, model_library_settings settings);

} // namespace troupe::actors
