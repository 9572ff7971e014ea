#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include <prometheus/registry.h>

#include "cluster/types/usage.hpp"
#include "transport/telemetry/endpoint_series.hpp"

namespace troupe::transport::telemetry {

/// Counts what the ledger does, by endpoint and class. Tenants are left out, since anyone may read
/// the metrics. Any thread may call it.
class usage_metrics {
public:
  usage_metrics(prometheus::Registry& registry, endpoint_series& series);

  /// Work without a price is counted in units by the first call that has one.
  void count(std::span<const cluster::usage_row> rows, const cluster::endpoint_prices& prices);
  /// Gives up on the price of an endpoint that is gone.
  void follow(const std::set<std::string_view>& deployed);

private:
  void increase(const cluster::usage_row& row);

  endpoint_series& series_;
  counters& requests_;
  counters& targets_;
  counters& tokens_;
  counters& units_;
  std::mutex mutex_;
  /// By endpoint and class.
  std::map<std::pair<std::string, bool>, cluster::token_work> unpriced_;
};

} // namespace troupe::transport::telemetry
