#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "tools/sim/route/replay.hpp"

namespace troupe::tools::sim {

/// A trace is repeated up to so many requests.
inline constexpr std::uint64_t most_repeated_requests = 500'000;

struct trial {
  double requests_per_second = 0;
  replay_plan plan;
  score result;
};

/// How long a rate must last for the targets to hide no more than a few percent of overload.
seconds time_to_sustain(const experiment& setup);

/// Plays the trace once.
trial play_once(const experiment& setup, double time_scale);
/// Plays whole passes at that rate for at least `hold`, and keeps up the load while they finish.
trial sustain(const experiment& setup, double requests_per_second, seconds hold);

struct goodput {
  /// 0 if no rate passes.
  double requests_per_second = 0;
  /// At that rate, or else at the lowest that was tried.
  trial evidence;
};

/// The highest rate that passes when sustained, to within 1%. `on_trial` is told each rate first.
goodput find_goodput(const experiment& setup, seconds hold,
                     const std::function<void(double)>& on_trial);

} // namespace troupe::tools::sim
