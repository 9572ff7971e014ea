#pragma once

#include <cstdint>
#include <optional>

#include "cluster/health/sequence_progress.hpp"
#include "cluster/types/time.hpp"
#include "engine/types/pulse.hpp"

namespace troupe::cluster {

/// A worker's pulse, with what the node knew when it arrived.
struct pulse_reading {
  engine::engine_pulse pulse;
  /// See `step_times::allowance`.
  duration step_allowance{};
  std::optional<sequence_standing> most_overdue;
  bool takes_jobs = false;
};

/// What a worker's traffic has shown since it was last examined.
struct worker_evidence {
  /// It has a sequence or a probe, or was at work when its pulse was last taken.
  bool is_working = false;
  /// It has been asked for its pulse, and has sent nothing at all.
  bool is_silent = false;
  bool has_engine_reported = false;
  /// A sequence or a probe has run to its end.
  bool has_finished_any = false;
  /// It has loaded, and has no probe.
  bool can_take_probe = false;
  /// Present if one has arrived, which it does only while the worker is working.
  std::optional<pulse_reading> reading;
  /// The CPU time that a probe is likely to take.
  duration probe_cost{};
  /// Of the steps that have ended. A step of one token is about one unit of work.
  double work = 0;
  duration step_time{};
};

} // namespace troupe::cluster
