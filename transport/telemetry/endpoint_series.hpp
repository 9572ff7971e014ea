#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/histogram.h>

#include "cluster/types/latencies.hpp"

namespace troupe::transport::telemetry {

using counters = prometheus::Family<prometheus::Counter>;
using histograms = prometheus::Family<prometheus::Histogram>;

/// Makes every series that has the label `endpoint`, so that their number stays bounded while
/// endpoints come and go. Any thread may call it.
class endpoint_series {
public:
  using time_point = std::chrono::steady_clock::time_point;

  static constexpr std::size_t max_endpoints = 512;
  /// What the rest count as. No endpoint's name has brackets.
  static constexpr const char* other_endpoints = "(other)";
  /// How long the series of a deleted endpoint outlast its last count, so that a scrape sees that.
  static constexpr std::chrono::minutes afterlife{10};

  void increase(counters& family, const std::string& endpoint, prometheus::Labels labels,
                double amount);
  void observe(histograms& family, const std::string& endpoint,
               const cluster::latency_counts& counts);
  void follow(const std::set<std::string_view>& deployed, time_point now);

private:
  struct holdings {
    std::map<prometheus::Counter*, counters*> counted;
    std::map<prometheus::Histogram*, histograms*> observed;
    std::optional<time_point> unused_since;
  };

  /// With the label that it gets.
  std::pair<const std::string, holdings>& use(const std::string& endpoint);

  std::mutex mutex_;
  std::map<std::string, holdings> endpoints_;
};

} // namespace troupe::transport::telemetry
