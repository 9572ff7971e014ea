#include "transport/telemetry/latency_metrics.hpp"

#include "transport/telemetry/usage_metrics.hpp"

namespace troupe::transport::telemetry {
namespace {

prometheus::Family<prometheus::Histogram>& latency_family(prometheus::Registry& registry,
                                                          const char* name, const char* help) {
  return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
}

void observe(prometheus::Family<prometheus::Histogram>& family, const std::string& endpoint,
             const cluster::latency_counts& counts) {
  const prometheus::Histogram::BucketBoundaries bounds(cluster::latency_bounds.begin(),
                                                       cluster::latency_bounds.end());
  family.Add({{"endpoint", endpoint}}, bounds)
      .ObserveMultiple({counts.buckets.begin(), counts.buckets.end()}, counts.seconds);
}

} // namespace

latency_metrics::latency_metrics(prometheus::Registry& registry)
    : first_token_(latency_family(registry, "troupe_first_token_seconds",
                                  "From a request's arrival to its first output.")),
      token_gap_(latency_family(registry, "troupe_token_gap_seconds",
                                "A request's mean time between tokens.")),
      whole_(latency_family(registry, "troupe_request_seconds",
                            "From a request's arrival to the end of its answer.")) {}

void latency_metrics::count(const cluster::latency_table& table) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [endpoint, counts] : table) {
    if (endpoints_.size() < max_usage_labels) {
      endpoints_.insert(endpoint);
    }
    const std::string label = endpoints_.contains(endpoint) ? endpoint : other_endpoints;
    observe(first_token_, label, counts.first_token);
    observe(token_gap_, label, counts.token_gap);
    observe(whole_, label, counts.whole);
  }
}

} // namespace troupe::transport::telemetry
