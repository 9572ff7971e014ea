#pragma once

#include <optional>
#include <vector>

#include "engine/calibration/benchmark_plan.hpp"
#include "engine/calibration/cost_file.hpp"
#include "engine/calibration/cost_tracker.hpp"
#include "engine/device/executor.hpp"

namespace troupe::engine {

/// Finds out what a device's steps cost: from the stored file or else a benchmark, and from then on
/// from its live steps. For the thread that runs the steps.
class calibrator {
public:
  /// `device` must outlive it.
  calibrator(executor& device, calibration_site site);

  [[nodiscard]] bool needs_benchmark() const { return plan_.has_value(); }

  /// Goes on with the benchmark until it is done or interrupted, which loses only the step under
  /// way. It uses no block of the pool, and gives its scratch blocks back either way.
  void run_benchmark(const interruption& should_stop);

  /// Takes a live step. `seconds` leaves out what other programs took.
  void record(const step_size& size, double seconds) { tracker_.record(size, seconds); }

  /// See `cost_tracker::take_change`.
  [[nodiscard]] std::optional<step_costs> take_change() { return tracker_.take_change(); }

private:
  /// Absent if it was interrupted.
  std::optional<double> time_step(const step_shape& shape, const interruption& should_stop);

  executor& device_;
  std::vector<block_id> blocks_;
  benchmark_room room_;
  cost_file file_;
  cost_tracker tracker_;
  /// Absent once there is a result.
  std::optional<benchmark_plan> plan_;
};

} // namespace troupe::engine
