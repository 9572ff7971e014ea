#pragma once

#include <prometheus/registry.h>

#include "cluster/types/latencies.hpp"
#include "transport/telemetry/endpoint_series.hpp"

namespace troupe::transport::telemetry {

/// Histograms of what an ingress's clients have waited for. Any thread may call it.
class latency_metrics {
public:
  latency_metrics(prometheus::Registry& registry, endpoint_series& series);

  void count(const cluster::latency_table& table);

private:
  endpoint_series& series_;
  histograms& first_token_;
  histograms& token_gap_;
  histograms& whole_;
};

} // namespace troupe::transport::telemetry
