#pragma once

#include <cstdint>
#include <vector>

#include "engine/device/step_batch.hpp"

namespace troupe::engine::cuda {

/// Says when the next step is likely to be this one again, a token on. A wrong guess costs a whole
/// step and a right one saves the host's part of it, so it guesses only after many steps alike.
class step_forecast {
public:
  static constexpr int least_streak = 16;

  /// Call it for every step. Returns the next one's segments, which point into `batch` and have its
  /// tokens for now. Empty: no guess.
  std::span<const segment> follow(const step_batch& batch, std::uint32_t max_context);

private:
  /// Of each sequence of the last step: its first block, and its next position.
  std::vector<std::pair<block_id, std::uint32_t>> expected_;
  int streak_ = 0;
  std::vector<segment> next_;
};

} // namespace troupe::engine::cuda
