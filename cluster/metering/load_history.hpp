#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/types/cluster_view.hpp"
#include "cluster/types/latencies.hpp"
#include "cluster/types/load_sample.hpp"
#include "cluster/types/usage.hpp"

namespace troupe::cluster {

/// Each endpoint's last quarter of an hour, for charts that need no Prometheus.
class load_history {
public:
  static constexpr std::chrono::seconds step{2};
  static constexpr std::size_t most_samples = 450;

  void count(std::span<const usage_row> rows, const latency_table& latencies);
  /// Takes a sample of each endpoint if one is due, and forgets those that are gone.
  void follow(const cluster_view& view, time_point now, std::chrono::milliseconds unix_time);

  /// Oldest first.
  [[nodiscard]] std::vector<load_sample> of(const std::string& endpoint) const;

private:
  struct tally {
    usage_counts usage;
    latency_counts first_token;
  };

  std::map<std::string, tally> tallies_;
  std::map<std::string, std::deque<load_sample>> samples_;
  std::optional<time_point> sampled_at_;
};

} // namespace troupe::cluster
