#pragma once

#include <mutex>
#include <set>
#include <string>

#include <prometheus/family.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "cluster/types/latencies.hpp"

namespace troupe::transport::telemetry {

/// Histograms of what an ingress's clients have waited for. Any thread may call it.
class latency_metrics {
public:
  explicit latency_metrics(prometheus::Registry& registry);

  void count(const cluster::latency_table& table);

private:
  using histograms = prometheus::Family<prometheus::Histogram>;

  histograms& first_token_;
  histograms& token_gap_;
  histograms& whole_;
  std::mutex mutex_;
  /// Those that have series.
  std::set<std::string> endpoints_;
};

} // namespace troupe::transport::telemetry
