#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "actors/peer_network/protocol.hpp"
#include "actors/recorder/event_archive.hpp"
#include "actors/recorder/protocol.hpp"

namespace troupe::actors {

/// Sends this node's events to its peers as they happen, and asks each peer now and then for any of
/// its own that were missed.
using recorder_actor = event_sink::extend_with<peer_listener, view_watcher>;

/// Since 1970, by this machine's clock.
std::chrono::milliseconds unix_time_now();

struct recorder_settings {
  std::string node;
  std::shared_ptr<event_archive> archive;
  address<accepts<send_to_peer>> network;
  std::function<std::chrono::milliseconds()> unix_time = unix_time_now;
};

recorder_actor spawn_recorder(caf::actor_system& system, recorder_settings settings);

} // namespace troupe::actors
