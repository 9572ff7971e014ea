#include "transport/telemetry/latency_metrics.hpp"

namespace troupe::transport::telemetry {
namespace {

histograms& latency_family(prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
}

} // namespace

latency_metrics::latency_metrics(prometheus::Registry& registry, endpoint_series& series)
    : series_(series),
      first_token_(latency_family(registry, "troupe_first_token_seconds",
                                  "From a request's arrival to its first output.")),
      token_gap_(latency_family(registry, "troupe_token_gap_seconds",
                                "A request's mean time between tokens.")),
      whole_(latency_family(registry, "troupe_request_seconds",
                            "From a request's arrival to the end of its answer.")) {}

void latency_metrics::count(const cluster::latency_table& table) {
  for (const auto& [endpoint, counts] : table) {
    series_.observe(first_token_, endpoint, counts.first_token);
    series_.observe(token_gap_, endpoint, counts.token_gap);
    series_.observe(whole_, endpoint, counts.whole);
  }
}

} // namespace troupe::transport::telemetry
