#pragma once

#include <prometheus/registry.h>

#include "cluster/types/cluster_view.hpp"
#include "transport/http/message.hpp"
#include "transport/telemetry/kv_metrics.hpp"
#include "transport/telemetry/latency_metrics.hpp"
#include "transport/telemetry/stage_metrics.hpp"
#include "transport/telemetry/usage_metrics.hpp"

namespace troupe::transport::telemetry {

/// All that an ingress shows at `/metrics`: one member for each subject, which registers its own
/// series. Any thread may use it.
class node_metrics {
public:
  [[nodiscard]] kv_metrics& kv() { return kv_; }
  [[nodiscard]] latency_metrics& latency() { return latency_; }
  [[nodiscard]] stage_metrics& stages() { return stages_; }
  [[nodiscard]] usage_metrics& usage() { return usage_; }

  /// In Prometheus's text format. With a view, it has the gauges too, for which it reads `/proc`.
  [[nodiscard]] http::response scrape(const cluster::cluster_view* view = nullptr) const;

private:
  prometheus::Registry registry_;
  kv_metrics kv_{registry_};
  latency_metrics latency_{registry_};
  stage_metrics stages_{registry_};
  usage_metrics usage_{registry_};
};

/// For a node that is no ingress, and so counts no requests.
[[nodiscard]] http::response scrape_gauges(const cluster::cluster_view* view);

} // namespace troupe::transport::telemetry
