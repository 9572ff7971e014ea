#include "transport/telemetry/export_metrics.hpp"

namespace troupe::transport::telemetry {
namespace {

/// Both series start together, so that a rate sees the first drop.
void count_either(prometheus::Family<prometheus::Counter>& family, prometheus::Labels labels,
                  const char* success, bool has_succeeded, std::size_t items) {
  const auto count = static_cast<double>(items);
  labels["outcome"] = success;
  family.Add(labels).Increment(has_succeeded ? count : 0);
  labels["outcome"] = "dropped";
  family.Add(labels).Increment(has_succeeded ? 0 : count);
}

} // namespace

export_metrics::export_metrics(prometheus::Registry& registry)
    : otlp_(prometheus::BuildCounter()
                .Name("troupe_otlp_items_total")
                .Help("Traced requests, log lines and sets of metrics for a collector.")
                .Register(registry)),
      records_(prometheus::BuildCounter()
                   .Name("troupe_request_log_records_total")
                   .Help("Records for this ingress's request logs.")
                   .Register(registry)) {}

void export_metrics::count_otlp(const std::string& signal, bool was_sent, std::size_t items) {
  count_either(otlp_, {{"signal", signal}}, "sent", was_sent, items);
}

void export_metrics::count_log_records(const std::string& endpoint, bool were_written,
                                       std::size_t records) {
  count_either(records_, {{"endpoint", endpoint}}, "written", were_written, records);
}

} // namespace troupe::transport::telemetry
