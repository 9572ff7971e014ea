#include "cluster/scaling/throughput_curve.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace troupe::cluster {

void throughput_curve::add(curve_point point, time_point now) {
  constexpr std::chrono::minutes memory{10};
  constexpr double newest_weight = 0.3;
  std::erase_if(levels_, [&](const auto& each) { return now - each.second.seen > memory; });
  const auto key = static_cast<int>(std::lround(2 * std::log2(std::max(point.concurrency, 0.25))));
  level& known = levels_.try_emplace(key, level{point}).first->second;
  known = {{std::lerp(known.mean.concurrency, point.concurrency, newest_weight),
            std::lerp(known.mean.throughput, point.throughput, newest_weight)},
           now};
}

std::optional<curve_point> throughput_curve::knee(double latency_seconds) const {
  constexpr double nearly = 0.95;
  double best = 0;
  for (const auto& [key, each] : levels_) {
    if (each.mean.latency_seconds() <= latency_seconds) {
      best = std::max(best, each.mean.throughput);
    }
  }
  for (const auto& [key, each] : levels_) {
    if (each.mean.latency_seconds() <= latency_seconds && each.mean.throughput >= nearly * best) {
      return each.mean;
    }
  }
  return std::nullopt;
}

bool throughput_curve::knows(double least_concurrency, double most_concurrency) const {
  return std::ranges::any_of(levels_, [&](const auto& each) {
    const double concurrency = each.second.mean.concurrency;
    return concurrency >= least_concurrency && concurrency <= most_concurrency;
  });
}

double throughput_curve::least_latency_seconds() const {
  double least = std::numeric_limits<double>::infinity();
  for (const auto& [key, each] : levels_) {
    least = std::min(least, each.mean.latency_seconds());
  }
  return least;
}

} // namespace troupe::cluster
