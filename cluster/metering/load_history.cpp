#include "cluster/metering/load_history.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace troupe::cluster {
namespace {

/// As Prometheus has it: the times in a bucket are taken to be spread evenly.
std::optional<float> quantile_of(const latency_counts& counts, double share) {
  double rank = share * std::accumulate(counts.buckets.begin(), counts.buckets.end(), 0.0);
  if (rank == 0) {
    return std::nullopt;
  }
  double lower = 0;
  for (std::size_t index = 0; index < latency_bounds.size(); ++index) {
    const auto count = static_cast<double>(counts.buckets.at(index));
    if (rank <= count) {
      return std::lerp(lower, latency_bounds.at(index), rank / count);
    }
    rank -= count;
    lower = latency_bounds.at(index);
  }
  return lower;
}

} // namespace

void load_history::count(std::span<const usage_row> rows, const latency_table& latencies) {
  for (const auto& [key, counts] : rows) {
    tallies_[key.endpoint].usage += counts;
  }
  for (const auto& [endpoint, counts] : latencies) {
    auto& sums = tallies_[endpoint].first_token.buckets;
    std::ranges::transform(sums, counts.first_token.buckets, sums.begin(), std::plus());
  }
}

void load_history::follow(const cluster_view& view, time_point now,
                          std::chrono::milliseconds unix_time) {
  const std::chrono::duration<float> passed = now - sampled_at_.value_or(now - step);
  if (passed < step) {
    return;
  }
  sampled_at_ = now;
  const std::vector<endpoint_record>& endpoints = view.desired().endpoints;
  std::erase_if(samples_,
                [&](const auto& each) { return find_named(endpoints, each.first) == nullptr; });
  for (const endpoint_record& endpoint : endpoints) {
    const auto& [usage, first_token] = tallies_[endpoint.settings.name];
    std::deque<load_sample>& samples = samples_[endpoint.settings.name];
    if (samples.size() == most_samples) {
      samples.pop_front();
    }
    samples.push_back(
        {unix_time, static_cast<float>(usage.requests()) / passed.count(),
         static_cast<float>(usage.limited + usage.overloaded + usage.failed) / passed.count(),
         quantile_of(first_token, 0.5), quantile_of(first_token, 0.95)});
  }
  tallies_.clear();
  for (const replica_view& replica : view.replicas()) {
    if (const auto found = samples_.find(replica.id.endpoint); found != samples_.end()) {
      load_sample& latest = found->second.back();
      latest.running += replica.load.running;
      latest.waiting += replica.load.waiting;
      latest.ready_replicas += replica.state == replica_state::ready ? 1 : 0;
    }
  }
}

std::vector<load_sample> load_history::of(const std::string& endpoint) const {
  const auto found = samples_.find(endpoint);
  if (found == samples_.end()) {
    return {};
  }
  return {found->second.begin(), found->second.end()};
}

} // namespace troupe::cluster
