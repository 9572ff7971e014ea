#pragma once

#include <memory>
#include <optional>

#include "cluster/types/cluster_view.hpp"
#include "cluster/types/request_story.hpp"
#include "transport/console/log.hpp"
#include "transport/otlp/settings.hpp"
#include "transport/telemetry/node_metrics.hpp"

namespace troupe::transport::otlp {

/// Sends a node's traces, metrics and log to their collectors, each on a thread of its own. Any
/// thread may call it, and no call waits: what finds no room is dropped and counted.
class exporter {
public:
  exporter(const settings& wanted, telemetry::node_metrics& metrics);
  exporter(const exporter&) = delete;
  exporter& operator=(const exporter&) = delete;
  /// Sends what is left, for two or three seconds at most.
  ~exporter();

  [[nodiscard]] bool takes_traces() const { return traces_ != nullptr; }
  void send_trace(cluster::request_story story);
  /// They are read within a second, with the gauges of this view.
  void send_metrics(std::shared_ptr<const cluster::cluster_view> view);

private:
  template <class Item>
  class stream;

  std::unique_ptr<stream<log_entry>> logs_;
  std::optional<log_listener> listener_;
  std::unique_ptr<stream<std::shared_ptr<const cluster::cluster_view>>> metrics_;
  std::unique_ptr<stream<cluster::request_story>> traces_;
};

} // namespace troupe::transport::otlp
