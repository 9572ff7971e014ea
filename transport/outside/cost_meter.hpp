#pragma once

#include <cstdint>
#include <optional>

#include "engine/types/step_costs.hpp"

namespace troupe::transport::outside {

/// What one job has taken. Times are its share of the replica's: a second beside three other jobs
/// counts as a quarter.
struct job_timing {
  /// Tokens of its prompt that were computed, or rows.
  double size = 0;
  double generated = 0;
  double seconds = 0;
  /// The part of those before its first output, if it was a stream.
  std::optional<double> prompt_seconds;
};

/// Learns an engine's costs from the jobs that it has done, the latest counting most.
class cost_meter {
public:
  void record(const job_timing& job);

  /// Present once they rest on enough work, and again whenever one has changed by a quarter.
  std::optional<engine::step_costs> take_news();

  /// 0 until it is known.
  [[nodiscard]] double seconds_per_prompt_token() const { return prompt_.each(); }

private:
  struct rate {
    double units = 0;
    double seconds = 0;

    void add(double more_units, double more_seconds);
    [[nodiscard]] double each() const { return units > 0 ? seconds / units : 0; }
  };

  /// Assumed from the other rate until it is known.
  [[nodiscard]] double seconds_per_generated_token() const;

  rate prompt_;
  rate generation_;
  std::uint64_t jobs_ = 0;
  std::optional<engine::step_costs> told_;
};

} // namespace troupe::transport::outside
