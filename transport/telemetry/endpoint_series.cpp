#include "transport/telemetry/endpoint_series.hpp"

namespace troupe::transport::telemetry {

void endpoint_series::increase(counters& family, const std::string& endpoint,
                               prometheus::Labels labels, double amount) {
  const std::scoped_lock lock(mutex_);
  auto& [label, held] = use(endpoint);
  labels["endpoint"] = label;
  prometheus::Counter& series = family.Add(labels);
  held.counted.try_emplace(&series, &family);
  series.Increment(amount);
}

void endpoint_series::observe(histograms& family, const std::string& endpoint,
                              const cluster::latency_counts& counts) {
  const prometheus::Histogram::BucketBoundaries bounds(cluster::latency_bounds.begin(),
                                                       cluster::latency_bounds.end());
  const std::scoped_lock lock(mutex_);
  auto& [label, held] = use(endpoint);
  prometheus::Histogram& series = family.Add({{"endpoint", label}}, bounds);
  held.observed.try_emplace(&series, &family);
  series.ObserveMultiple({counts.buckets.begin(), counts.buckets.end()}, counts.seconds);
}

void endpoint_series::follow(const std::set<std::string_view>& deployed, time_point now) {
  const std::scoped_lock lock(mutex_);
  for (auto next = endpoints_.begin(); next != endpoints_.end();) {
    auto& [label, held] = *next;
    const bool is_wanted = label.empty() || label == other_endpoints || deployed.contains(label);
    held.unused_since = is_wanted ? std::nullopt : std::optional(held.unused_since.value_or(now));
    if (now - held.unused_since.value_or(now) < afterlife) {
      ++next;
      continue;
    }
    for (const auto& [series, family] : held.counted) {
      family->Remove(series);
    }
    for (const auto& [series, family] : held.observed) {
      family->Remove(series);
    }
    next = endpoints_.erase(next);
  }
}

std::pair<const std::string, endpoint_series::holdings>& endpoint_series::use(
    const std::string& endpoint) {
  const bool has_room = endpoints_.contains(endpoint) ||
                        endpoints_.size() < max_endpoints + endpoints_.count(other_endpoints);
  auto& entry = *endpoints_.try_emplace(has_room ? endpoint : other_endpoints).first;
  entry.second.unused_since.reset();
  return entry;
}

} // namespace troupe::transport::telemetry
