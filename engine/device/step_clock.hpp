#pragma once

#include <chrono>
#include <cstdint>

#include "engine/types/pulse.hpp"

namespace troupe::engine {

/// Times one step, from its construction on the thread that runs the step.
class step_clock {
public:
  step_clock();

  /// `threads` is how many compute for it.
  [[nodiscard]] step_timing read(const step_size& size, std::uint32_t threads) const;

  /// What the step would have taken had it had all its cores to itself.
  [[nodiscard]] double own_seconds(std::uint32_t threads) const;

private:
  std::chrono::steady_clock::time_point start_;
  std::chrono::nanoseconds thread_cpu_;
  std::chrono::nanoseconds process_cpu_;
  long sleeps_;
};

} // namespace troupe::engine
