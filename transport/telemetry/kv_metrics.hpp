#pragma once

#include <string>

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/registry.h>

#include "engine/types/kv_transfer.hpp"

namespace troupe::transport::telemetry {

/// Counts KV transfers at the ingress of the request that they were for, so that a sum over
/// ingresses has each once.
class kv_metrics {
public:
  /// Every known series starts at 0, since Prometheus sees no increase in a series' first sample.
  explicit kv_metrics(prometheus::Registry& registry);

  void count(const engine::fetch_result& fetched);

private:
  prometheus::Counter& bytes_over(const std::string& transport);
  prometheus::Counter& transfers_for(engine::transfer_purpose purpose, bool has_failed);

  prometheus::Family<prometheus::Counter>& bytes_;
  prometheus::Family<prometheus::Counter>& transfers_;
};

} // namespace troupe::transport::telemetry
