#pragma once

#include "engine/device/step_batch.hpp"
#include "engine/types/pulse.hpp"

namespace troupe::engine {

inline step_size size_of(const step_batch& batch) {
  step_size size{.readouts = static_cast<std::uint32_t>(batch.readouts.size())};
  for (const segment& run : batch.segments) {
    const std::uint64_t tokens = run.tokens.size();
    size.tokens += static_cast<std::uint32_t>(tokens);
    size.context += run.first_position + tokens;
    size.attended += (tokens * run.first_position) + (tokens * (tokens + 1) / 2);
  }
  return size;
}

} // namespace troupe::engine
