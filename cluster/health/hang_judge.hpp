#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "cluster/health/evidence.hpp"
#include "cluster/types/process_vitals.hpp"
#include "cluster/types/replica_event.hpp"

namespace troupe::cluster {

/// The time between two examinations of a worker.
inline constexpr std::chrono::milliseconds examination_interval{500};

struct hang_verdict {
  /// `hung` or `frozen`.
  end_cause cause = end_cause::hung;
  /// One line, with the numbers.
  std::string reason;
  /// How long a verdict has stood already. Zero the first time.
  duration standing{};
};

/// Decides whether one worker is stuck.
///
/// Deadlines run on the time that the worker could use. Time in which the node itself did not run
/// is left out, and so is time in which the worker was stopped. While its threads want a core or a
/// disk, only the CPU time that each got counts, but at least a tenth of the time that passed.
class hang_judge {
public:
  /// No deadline is shorter.
  static constexpr std::chrono::seconds least_patience{4};
  static constexpr std::chrono::seconds longest_stop{5};

  explicit hang_judge(time_point now) : last_examined_(now) {}

  /// A verdict is repeated for as long as it holds.
  [[nodiscard]] std::optional<hang_verdict> examine(const worker_evidence& evidence,
                                                    const process_vitals& vitals, time_point now);

private:
  struct watched_sequence {
    /// When it was first seen without output.
    sequence_standing first;
    duration waited{};
  };

  std::optional<hang_verdict> check_process(bool is_stopped, duration passed);
  std::optional<hang_verdict> check_actor(bool is_silent, duration usable, duration cpu_time);
  std::optional<hang_verdict> check_engine(const worker_evidence& evidence, duration usable);
  std::optional<hang_verdict> check_sequence(const worker_evidence& evidence, duration usable);

  time_point last_examined_;
  duration last_cpu_time_{};
  duration stopped_for_{};
  duration silent_for_{};
  duration cpu_time_while_silent_{};
  duration stepping_for_{};
  std::optional<watched_sequence> watched_;
  std::optional<duration> standing_;
};

} // namespace troupe::cluster
