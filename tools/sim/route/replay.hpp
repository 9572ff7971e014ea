#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "tools/sim/route/scoreboard.hpp"

namespace troupe::tools::sim {

/// What all replays of one command have in common.
struct experiment {
  workload traffic;
  fleet_settings fleet;
  std::function<policy_maker> make_policy;
};

struct replay_plan {
  /// Multiplies the trace's time.
  double time_scale = 1;
  /// So many requests are judged, and up to so many more follow them to keep up the load.
  std::uint64_t judged = 0;
  std::uint64_t followers = 0;
  /// Present: the judged ones are whole passes, which arrive in this time.
  std::optional<seconds> window;
  /// It ends as soon as too many have missed.
  bool gives_up = false;
};

/// Plays the traffic to idle replicas with empty caches. Throws `usage_error` if that would take
/// longer than the clock can count.
score replay(const experiment& setup, const replay_plan& plan);

} // namespace troupe::tools::sim
