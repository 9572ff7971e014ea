#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "engine/types/replica.hpp"

namespace troupe::cluster {

/// What a worker's link knows beside its engine's last report.
struct link_tally {
  std::uint32_t attempts = 0;
  /// Those that the worker has not been given yet.
  std::uint32_t held_sequences = 0;
  std::chrono::nanoseconds prompt_token_time{};
};

/// Says which changes of a replica's load are worth telling, since each goes round the whole node.
class load_reporter {
public:
  /// Jobs come by the thousand each second, so their load is told this seldom.
  static constexpr std::chrono::milliseconds job_interval{100};

  engine::replica_load engine_load;

  /// Each is absent if there is nothing to tell now.
  [[nodiscard]] std::optional<engine::replica_load> for_sequences(const link_tally& link) {
    engine::replica_load load = engine_load;
    load.waiting += link.held_sequences;
    load.nanoseconds_per_prompt_token = static_cast<std::uint32_t>(link.prompt_token_time.count());
    // These alone are not worth a message on every step.
    told_.steps = load.steps;
    told_.nanoseconds_per_prompt_token = load.nanoseconds_per_prompt_token;
    return if_new(load);
  }

  /// Only the return to idle is told at once, so that no answered job is seen counted still.
  [[nodiscard]] std::optional<engine::replica_load> for_jobs(const link_tally& link) {
    const bool has_gone_idle = link.attempts == 0 && told_.running + told_.waiting > 0;
    return has_gone_idle ? if_new(job_load(link)) : std::nullopt;
  }

  /// True once for each `after_interval` that is to follow.
  [[nodiscard]] bool starts_interval(const link_tally& link) {
    return !is_in_interval_ && job_load(link) != told_ && !std::exchange(is_in_interval_, true);
  }

  [[nodiscard]] std::optional<engine::replica_load> after_interval(const link_tally& link) {
    is_in_interval_ = false;
    return if_new(job_load(link));
  }

private:
  /// The engine's last report may be a whole batch old, but the link knows each job.
  [[nodiscard]] engine::replica_load job_load(const link_tally& link) const {
    engine::replica_load load = engine_load;
    load.running = std::min(std::max(load.running, 1U),
                            link.attempts - std::min(link.attempts, link.held_sequences));
    load.waiting = link.attempts - load.running;
    return load;
  }

  std::optional<engine::replica_load> if_new(const engine::replica_load& load) {
    return std::exchange(told_, load) != load ? std::optional(load) : std::nullopt;
  }

  engine::replica_load told_;
  bool is_in_interval_ = false;
};

} // namespace troupe::cluster
