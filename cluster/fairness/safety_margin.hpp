#pragma once

#include <algorithm>

#include "cluster/cost/fading_sum.hpp"

namespace troupe::cluster {

/// The share of a latency target to keep in hand, for whatever predictions do not know: a machine
/// that is slower than it was, or the bias of admitting whenever a noisy prediction dips.
///
/// A miss raises it and a hit lowers it, in the ratio that holds it still at the tolerated share of
/// misses. Without news it fades.
class safety_margin {
public:
  void note(bool is_miss, time_point now) {
    const double before = share_.at(now);
    const double change = step * ((is_miss ? 1 : 0) - tolerated_misses);
    share_.add(std::clamp(before + change, 0.0, most_share) - before, now);
  }

  [[nodiscard]] double share(time_point now) const { return share_.at(now); }

private:
  static constexpr double step = 0.04;
  static constexpr double tolerated_misses = 0.02;
  /// So a replica that is slow for good still works in batches, and still has a line to feed it.
  static constexpr double most_share = 0.5;
  static constexpr double memory_seconds = 120;

  fading_sum share_{memory_seconds};
};

} // namespace troupe::cluster
