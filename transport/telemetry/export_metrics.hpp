#pragma once

#include <cstddef>
#include <string>

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/registry.h>

namespace troupe::transport::telemetry {

/// Counts what leaves a node for a collector or a request log, and what is dropped on the way.
class export_metrics {
public:
  explicit export_metrics(prometheus::Registry& registry);

  void count_otlp(const std::string& signal, bool was_sent, std::size_t items);
  void count_log_records(const std::string& endpoint, bool were_written, std::size_t records);

private:
  prometheus::Family<prometheus::Counter>& otlp_;
  prometheus::Family<prometheus::Counter>& records_;
};

} // namespace troupe::transport::telemetry
