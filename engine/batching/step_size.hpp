#pragma once

#include "engine/device/step_batch.hpp"
#include "engine/types/step_costs.hpp"

namespace troupe::engine {

/// Counts `tokens` of one sequence, of which `before` are in its blocks.
inline void add_run(step_size& size, std::uint64_t before, std::uint64_t tokens) {
  size.tokens += static_cast<std::uint32_t>(tokens);
  size.context += before + tokens;
  size.attended += (tokens * before) + (tokens * (tokens + 1) / 2);
}

inline step_size size_of(const step_batch& batch) {
  step_size size{.readouts = static_cast<std::uint32_t>(batch.readouts.size())};
  for (const segment& run : batch.segments) {
    add_run(size, run.first_position, run.tokens.size());
  }
  return size;
}

/// Stands in for costs that are not measured yet, and has no unit. On any device the step itself
/// costs at least about this much, so the share of added tokens is not underrated.
inline step_costs usual_proportions(std::uint32_t step_tokens) {
  return {.step_seconds = 2,
          .token_seconds = 1,
          .readout_seconds = 0.25,
          .attended_seconds = 1.0 / 4096,
          .context_seconds = 1.0 / 2048,
          .step_tokens = step_tokens};
}

} // namespace troupe::engine
