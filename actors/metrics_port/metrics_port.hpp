#pragma once

#include <memory>

#include "actors/membership/view_changed.hpp"
#include "transport/socket/listener.hpp"
#include "transport/telemetry/node_metrics.hpp"
#include "transport/tls/context.hpp"

namespace troupe::actors {

struct metrics_port_settings {
  std::shared_ptr<const transport::listener> listener;
  /// Null: plain HTTP.
  transport::tls::context https;
  std::shared_ptr<const transport::telemetry::node_metrics> metrics;
};

/// Serves `/metrics`, and nothing else, for a node that is no ingress.
view_watcher spawn_metrics_port(caf::actor_system& system, metrics_port_settings settings);

} // namespace troupe::actors
