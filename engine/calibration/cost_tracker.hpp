#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "engine/calibration/benchmark_plan.hpp"
#include "engine/calibration/cost_fit.hpp"

namespace troupe::engine {

/// Keeps a replica's costs true to its live steps. It knows no clock, and forgets by busy time.
///
/// Steps are averaged by kind, and kinds count equally, so that decoding does not outvote prompts.
/// For the kinds that traffic lacks, the benchmark's shapes stand in with a small weight. Their
/// times come from the benchmark or else from a rule of thumb, scaled to the live steps' pace.
class cost_tracker {
public:
  explicit cost_tracker(const benchmark_room& room);

  /// Takes a benchmark's result.
  void start_from(const step_costs& measured);

  void record(const step_size& size, double seconds);

  /// The costs, if they are the first or predict some step a twentieth off the last returned.
  [[nodiscard]] std::optional<step_costs> take_change();

private:
  /// Sums, in which older steps count for less.
  struct kind {
    double steps = 0;
    cost_terms terms{};
    double seconds = 0;
  };

  void forget(double busy_seconds);
  [[nodiscard]] step_costs fit() const;

  std::vector<step_shape> shapes_;
  step_costs baseline_;
  bool is_measured_ = false;
  /// By the magnitudes of tokens, readouts and context, which bounds their number.
  std::map<std::array<std::uint64_t, 3>, kind> kinds_;
  double seconds_since_fit_ = 0;
  std::optional<step_costs> costs_;
  std::optional<step_costs> told_;
};

} // namespace troupe::engine
