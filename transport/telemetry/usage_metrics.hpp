#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/registry.h>

#include "cluster/types/usage.hpp"

namespace troupe::transport::telemetry {

/// Pairs of an endpoint and a class that get series of their own.
inline constexpr std::size_t max_usage_labels = 512;
/// What the rest count as. No endpoint's name has brackets.
inline constexpr const char* other_endpoints = "(other)";

/// Counts what the ledger does, by endpoint and class. Tenants are left out, since anyone may read
/// the metrics. Any thread may call it.
class usage_metrics {
public:
  explicit usage_metrics(prometheus::Registry& registry);

  /// Work without a price is counted in units by the first call that has one.
  void count(std::span<const cluster::usage_row> rows, const cluster::endpoint_prices& prices);

private:
  using counters = prometheus::Family<prometheus::Counter>;

  void increase(const cluster::usage_row& row);

  counters& requests_;
  counters& targets_;
  counters& tokens_;
  counters& units_;
  std::mutex mutex_;
  /// For each endpoint and class that has series.
  std::map<std::pair<std::string, bool>, cluster::token_work> unpriced_;
};

} // namespace troupe::transport::telemetry
