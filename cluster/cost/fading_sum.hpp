#pragma once

#include <cmath>

#include "cluster/cost/seconds.hpp"

namespace troupe::cluster {

/// A sum whose terms shrink by the factor e in each `memory_seconds`. Divided by those, it is a
/// rate.
class fading_sum {
public:
  explicit fading_sum(double memory_seconds) : memory_seconds_(memory_seconds) {}

  void add(double amount, time_point now) {
    sum_ = at(now) + amount;
    added_at_ = now;
  }

  [[nodiscard]] double at(time_point now) const {
    return sum_ == 0 ? 0 : sum_ * std::exp(-seconds_between(added_at_, now) / memory_seconds_);
  }

  [[nodiscard]] double per_second(time_point now) const { return at(now) / memory_seconds_; }

private:
  double memory_seconds_;
  double sum_ = 0;
  time_point added_at_;
};

} // namespace troupe::cluster
