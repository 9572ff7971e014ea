#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>

namespace troupe::cluster {

/// In seconds, from a small classifier's answer to a long reply of an LLM.
inline constexpr std::array latency_bounds{0.001, 0.0025, 0.005, 0.01, 0.02, 0.04,
                                           0.08,  0.15,   0.3,   0.5,  1.0,  2.0,
                                           4.0,   8.0,    15.0,  30.0, 60.0, 300.0};

struct latency_counts {
  /// Those up to each bound and beyond the one before, and last those beyond all.
  std::array<std::uint64_t, latency_bounds.size() + 1> buckets{};
  double seconds = 0;

  void add(double taken) {
    ++buckets.at(std::ranges::lower_bound(latency_bounds, taken) - latency_bounds.begin());
    seconds += taken;
  }
};

struct endpoint_latencies {
  latency_counts first_token;
  /// One mean for each request.
  latency_counts token_gap;
  latency_counts whole;
};

/// By endpoint.
using latency_table = std::map<std::string, endpoint_latencies>;

} // namespace troupe::cluster
