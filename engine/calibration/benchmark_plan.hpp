#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/types/step_costs.hpp"

namespace troupe::engine {

/// A step in which like sequences each add `tokens` to the `cached` that they have, and draw one.
struct step_shape {
  std::uint32_t sequences = 1;
  std::uint32_t tokens = 1;
  std::uint32_t cached = 0;

  [[nodiscard]] step_size size() const;
};

/// What a benchmark's steps have to stay within.
struct benchmark_room {
  std::uint32_t step_tokens = 0;
  std::uint32_t max_context = 0;
  /// For all sequences of a step together.
  std::uint32_t blocks = 0;
};

/// Decoding and prompts, few and many, on short and long contexts: enough to tell the costs apart.
std::vector<step_shape> benchmark_shapes(const benchmark_room& room);

/// Goes through the shapes in rounds, so that a passing disturbance spoils one time of several
/// shapes and not all times of one. A slow model gets fewer rounds.
class benchmark_plan {
public:
  explicit benchmark_plan(const benchmark_room& room);

  /// The same until its time is recorded.
  [[nodiscard]] const step_shape& next() const { return shapes_[steps_ % shapes_.size()]; }

  /// Returns the costs if that was the last step.
  [[nodiscard]] std::optional<step_costs> record(double seconds);

private:
  std::uint32_t step_tokens_;
  std::vector<step_shape> shapes_;
  /// [shape][round]
  std::vector<std::vector<double>> times_;
  std::size_t steps_ = 0;
  double seconds_ = 0;
};

} // namespace troupe::engine
