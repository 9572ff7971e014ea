#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tools/sim/fleet/workload.hpp"
#include "tools/sim/policies/policy.hpp"

namespace troupe::tools::sim {

/// The share of requests that must meet both targets.
inline constexpr std::uint64_t required_percent = 90;

struct replica_score {
  std::uint64_t requests = 0;
  /// The price of the requests that it served.
  double model_units = 0;
  double busy_seconds = 0;
  std::uint64_t preemptions = 0;
};

/// What became of the requests that a replay judges.
struct score {
  std::uint64_t requests = 0;
  /// Once all have ended, each is one of these five. One that is late and slow counts as late.
  std::uint64_t met = 0;
  std::uint64_t late = 0;
  std::uint64_t slow = 0;
  std::uint64_t refused = 0;
  std::uint64_t too_long = 0;

  /// In and out, by the trace: of all, and of those that met the targets.
  std::uint64_t tokens = 0;
  std::uint64_t met_tokens = 0;
  /// Of those that were served.
  std::uint64_t input_tokens = 0;
  std::uint64_t cached_tokens = 0;
  std::vector<double> first_token_seconds;
  std::vector<double> token_gap_seconds;

  /// What was done within `elapsed`. A prompt counts at its first token.
  seconds elapsed{};
  std::uint64_t input_done = 0;
  std::uint64_t output_done = 0;
  std::vector<replica_score> replicas;

  [[nodiscard]] std::uint64_t missed() const { return late + slow + refused + too_long; }
  [[nodiscard]] std::uint64_t unfinished() const { return requests - met - missed(); }
  [[nodiscard]] bool has_failed() const {
    return 100 * missed() > (100 - required_percent) * requests;
  }
};

/// Follows requests as their clients would, and judges the first so many.
class scoreboard {
public:
  /// Throughput is counted over `window`, or without one until the last judged request ends.
  scoreboard(const workload& traffic, const fleet_settings& settings, std::uint64_t judged,
             std::optional<seconds> window);

  /// Ids count up from 0.
  void arrive(engine::sequence_id id, time_point now);
  void reject_as_too_long(engine::sequence_id id);
  void refuse(engine::sequence_id id);
  void hear(std::size_t replica, const engine::sequence_update& update, time_point now);

  [[nodiscard]] const score& so_far() const { return score_; }

private:
  struct client {
    time_point arrived;
    time_point first_token;
    std::uint32_t cached_tokens = 0;
    std::uint32_t output_tokens = 0;
  };

  [[nodiscard]] bool is_judged(engine::sequence_id id) const {
    return static_cast<std::uint64_t>(id) < score_.requests;
  }
  void judge(std::size_t replica, std::uint64_t number, time_point now);

  const workload& traffic_;
  cluster::latency_targets targets_;
  cluster::price_list prices_;
  std::optional<seconds> window_;
  std::vector<client> clients_;
  score score_;
};

} // namespace troupe::tools::sim
