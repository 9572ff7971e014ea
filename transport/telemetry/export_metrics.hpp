#pragma once

#include <cstddef>
#include <string>

#include <prometheus/registry.h>

#include "transport/telemetry/endpoint_series.hpp"

namespace troupe::transport::telemetry {

/// Counts what leaves a node for a collector or a request log, and what is dropped on the way.
class export_metrics {
public:
  export_metrics(prometheus::Registry& registry, endpoint_series& series);

  // Each starts both of its series, so that a rate sees the first drop.
  void count_otlp(const std::string& signal, bool was_sent, std::size_t items);
  void count_log_records(const std::string& endpoint, bool were_written, std::size_t records);

private:
  endpoint_series& series_;
  counters& otlp_;
  counters& records_;
};

} // namespace troupe::transport::telemetry
