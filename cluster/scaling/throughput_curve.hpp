#pragma once

#include <map>
#include <optional>

#include "cluster/types/time.hpp"

namespace troupe::cluster {

struct curve_point {
  double concurrency = 0;
  /// Jobs a second.
  double throughput = 0;

  [[nodiscard]] double latency_seconds() const { return concurrency / throughput; }
};

/// What one replica has lately got through at each concurrency, in steps of about 1.4 times.
class throughput_curve {
public:
  void add(curve_point point, time_point now);

  /// The lowest concurrency with nearly the best throughput, among those that answer within
  /// `latency_seconds`. Absent if none does.
  [[nodiscard]] std::optional<curve_point> knee(double latency_seconds) const;

  /// Whether it has a point within these bounds.
  [[nodiscard]] bool knows(double least_concurrency, double most_concurrency) const;
  [[nodiscard]] double least_latency_seconds() const;

private:
  struct level {
    curve_point mean;
    time_point seen;
  };

  std::map<int, level> levels_;
};

} // namespace troupe::cluster
