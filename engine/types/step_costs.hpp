#pragma once

#include <cstdint>

#include "engine/types/pulse.hpp"

namespace troupe::engine {

/// What one replica's steps take: seconds for the step itself, and for each part of its
/// `step_size`.
struct step_costs {
  double step_seconds = 0;
  double token_seconds = 0;
  double readout_seconds = 0;
  double attended_seconds = 0;
  double context_seconds = 0;
  /// The most that a step holds.
  std::uint32_t step_tokens = 1;

  [[nodiscard]] double seconds(const step_size& size) const {
    return step_seconds + (token_seconds * size.tokens) + (readout_seconds * size.readouts) +
           (attended_seconds * static_cast<double>(size.attended)) +
           (context_seconds * static_cast<double>(size.context));
  }

  bool operator==(const step_costs&) const = default;
};

} // namespace troupe::engine
