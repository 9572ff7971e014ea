#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include "cluster/types/time.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools::sim {

using cluster::duration;
using cluster::time_point;

/// When a replay begins. As on a machine that has been up for a while, the epoch is long ago.
inline constexpr time_point dawn{std::chrono::hours(24)};
/// Well within what the clock can count.
inline constexpr seconds longest_replay{1e9};

/// Beats at multiples of a period, and rests once nothing has happened for a while, so that the
/// gaps in a slow replay cost nothing.
class metronome {
public:
  metronome(duration period, duration linger) : period_(period), linger_(linger) {}

  /// Something has happened.
  void stir(time_point now) {
    rests_after_ = now + linger_;
    if (next_ < now) {
      next_ = now + period_ - (now.time_since_epoch() % period_);
    }
  }

  [[nodiscard]] std::optional<time_point> next() const {
    return next_ <= rests_after_ ? std::optional(next_) : std::nullopt;
  }

  /// Takes the next beat, and returns its number.
  std::uint64_t beat() {
    next_ += period_;
    return static_cast<std::uint64_t>(next_.time_since_epoch() / period_) - 1;
  }

private:
  duration period_;
  duration linger_;
  time_point next_ = dawn;
  time_point rests_after_;
};

} // namespace troupe::tools::sim
