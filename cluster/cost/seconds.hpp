#pragma once

#include <algorithm>
#include <chrono>

#include "cluster/types/time.hpp"

// Costs are fractions of seconds, and deadlines are times.

namespace troupe::cluster {

inline double in_seconds(duration time) {
  return std::chrono::duration<double>(time).count();
}

inline double seconds_between(time_point from, time_point to) {
  return in_seconds(to - from);
}

/// Rounds up, so that a timer never rings early, and stops at a year, so that nothing overflows.
inline time_point seconds_after(time_point start, double seconds) {
  constexpr double year = 365.0 * 24 * 3600;
  return start +
         std::chrono::ceil<duration>(std::chrono::duration<double>(std::min(seconds, year)));
}

} // namespace troupe::cluster
