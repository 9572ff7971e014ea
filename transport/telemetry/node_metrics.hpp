#pragma once

#include <prometheus/registry.h>

#include "transport/http/message.hpp"
#include "transport/telemetry/kv_metrics.hpp"
#include "transport/telemetry/usage_metrics.hpp"

namespace troupe::transport::telemetry {

/// All that a node shows at `/metrics`: one member for each subject, which registers its own
/// series. Any thread may use it.
class node_metrics {
public:
  [[nodiscard]] kv_metrics& kv() { return kv_; }
  [[nodiscard]] usage_metrics& usage() { return usage_; }

  /// In Prometheus's text format.
  [[nodiscard]] http::response scrape() const;

private:
  prometheus::Registry registry_;
  kv_metrics kv_{registry_};
  usage_metrics usage_{registry_};
};

} // namespace troupe::transport::telemetry
