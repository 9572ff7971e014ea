#include "transport/telemetry/export_metrics.hpp"

namespace troupe::transport::telemetry {

export_metrics::export_metrics(prometheus::Registry& registry, endpoint_series& series)
    : series_(series),
      otlp_(prometheus::BuildCounter()
                .Name("troupe_otlp_items_total")
                .Help("Traced requests, log lines and sets of metrics for a collector.")
                .Register(registry)),
      records_(prometheus::BuildCounter()
                   .Name("troupe_request_log_records_total")
                   .Help("Records for this ingress's request logs.")
                   .Register(registry)) {}

void export_metrics::count_otlp(const std::string& signal, bool was_sent, std::size_t items) {
  const auto count = static_cast<double>(items);
  otlp_.Add({{"signal", signal}, {"outcome", "sent"}}).Increment(was_sent ? count : 0);
  otlp_.Add({{"signal", signal}, {"outcome", "dropped"}}).Increment(was_sent ? 0 : count);
}

void export_metrics::count_log_records(const std::string& endpoint, bool were_written,
                                       std::size_t records) {
  const auto count = static_cast<double>(records);
  series_.increase(records_, endpoint, {{"outcome", "written"}}, were_written ? count : 0);
  series_.increase(records_, endpoint, {{"outcome", "dropped"}}, were_written ? 0 : count);
}

} // namespace troupe::transport::telemetry
