#pragma once

#include <chrono>
#include <memory>

#include "actors/accounts/node_books.hpp"
#include "actors/membership/view_changed.hpp"

namespace troupe::actors {

struct metrics_pusher_settings {
  /// Its exporter has a collector for metrics.
  std::shared_ptr<node_books> books;
  std::chrono::milliseconds interval{};
};

/// Has the node's metrics sent each interval, and once more as it ends.
view_watcher spawn_metrics_pusher(caf::actor_system& system, metrics_pusher_settings settings);

} // namespace troupe::actors
