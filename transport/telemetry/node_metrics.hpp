#pragma once

#include <prometheus/registry.h>

#include "cluster/types/cluster_view.hpp"
#include "transport/http/message.hpp"
#include "transport/telemetry/kv_metrics.hpp"
#include "transport/telemetry/stage_metrics.hpp"
#include "transport/telemetry/usage_metrics.hpp"

namespace troupe::transport::telemetry {

/// All that a node shows at `/metrics`: one member for each subject, which registers its own
/// series. Any thread may use it.
class node_metrics {
public:
  [[nodiscard]] kv_metrics& kv() { return kv_; }
  [[nodiscard]] stage_metrics& stages() { return stages_; }
  [[nodiscard]] usage_metrics& usage() { return usage_; }

  /// In Prometheus's text format. With a view, it has the cluster's gauges too.
  [[nodiscard]] http::response scrape(const cluster::cluster_view* view = nullptr) const;

private:
  prometheus::Registry registry_;
  kv_metrics kv_{registry_};
  stage_metrics stages_{registry_};
  usage_metrics usage_{registry_};
};

} // namespace troupe::transport::telemetry
