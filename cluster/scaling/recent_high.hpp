#pragma once

#include <cstdint>
#include <deque>

namespace troupe::cluster {

/// The highest of the values that have not yet been forgotten.
class recent_high {
public:
  void add(double value, std::int64_t second) {
    while (!candidates_.empty() && candidates_.back().value <= value) {
      candidates_.pop_back();
    }
    candidates_.push_back({value, second});
  }

  void forget_until(std::int64_t second) {
    while (!candidates_.empty() && candidates_.front().second <= second) {
      candidates_.pop_front();
    }
  }

  [[nodiscard]] double value() const { return candidates_.empty() ? 0 : candidates_.front().value; }

private:
  struct candidate {
    double value = 0;
    std::int64_t second = 0;
  };

  /// Each is later and lower than the one before.
  std::deque<candidate> candidates_;
};

} // namespace troupe::cluster
