#pragma once

#include <vector>

#include <prometheus/metric_family.h>
#include <prometheus/registry.h>

#include "cluster/types/cluster_view.hpp"
#include "transport/http/message.hpp"
#include "transport/telemetry/export_metrics.hpp"
#include "transport/telemetry/kv_metrics.hpp"
#include "transport/telemetry/latency_metrics.hpp"
#include "transport/telemetry/stage_metrics.hpp"
#include "transport/telemetry/usage_metrics.hpp"

namespace troupe::transport::telemetry {

/// All that a node shows at `/metrics`: one member for each subject, which registers its own
/// series. Any thread may use it.
class node_metrics {
public:
  [[nodiscard]] export_metrics& exports() { return exports_; }
  [[nodiscard]] kv_metrics& kv() { return kv_; }
  [[nodiscard]] latency_metrics& latency() { return latency_; }
  [[nodiscard]] stage_metrics& stages() { return stages_; }
  [[nodiscard]] usage_metrics& usage() { return usage_; }

  /// Lets go of the series of deleted endpoints.
  void follow(const cluster::desired_state& desired, endpoint_series::time_point now);

  /// With a view, it has the gauges too, for which it reads `/proc`.
  [[nodiscard]] std::vector<prometheus::MetricFamily> collect(
      const cluster::cluster_view* view) const;
  /// The same in Prometheus's text format.
  [[nodiscard]] http::response scrape(const cluster::cluster_view* view = nullptr) const;

private:
  prometheus::Registry registry_;
  endpoint_series series_;
  export_metrics exports_{registry_, series_};
  kv_metrics kv_{registry_};
  latency_metrics latency_{registry_, series_};
  stage_metrics stages_{registry_, series_};
  usage_metrics usage_{registry_, series_};
};

} // namespace troupe::transport::telemetry
