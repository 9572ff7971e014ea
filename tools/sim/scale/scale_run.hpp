#pragma once

#include <cstdint>
#include <vector>

#include "tools/sim/scale/scale_policy.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools::sim {

struct scale_outcome {
  /// Means over one part of the run, in replicas.
  struct point {
    double demand = 0;
    double replicas = 0;
    double missed = 0;
  };

  double hours = 0;
  std::uint64_t requests = 0;
  /// Refused, because they would have been late.
  double missed = 0;
  /// Each replica counts from the moment that it is started.
  double replica_hours = 0;
  /// Of one that knows each window's rate, needs no start-up time and keeps nothing spare.
  double oracle_replica_hours = 0;
  double static_peak_replica_hours = 0;
  std::uint64_t replicas_started = 0;
  std::uint32_t most_replicas = 0;
  /// In equal parts.
  std::vector<point> course;

  [[nodiscard]] double miss_rate() const {
    return requests == 0 ? 0 : missed / static_cast<double>(requests);
  }
};

/// Plays the series second by second, with its rates multiplied so that the highest keeps
/// `peak_replicas` busy. Arrivals are Poisson, and all ready replicas take from one queue.
scale_outcome run_scaling(const rate_series& series, const scale_setting& setting,
                          scale_policy_maker* make_policy, std::uint32_t seed);

} // namespace troupe::tools::sim
