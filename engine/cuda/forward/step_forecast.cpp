#include "engine/cuda/forward/step_forecast.hpp"

#include <algorithm>

namespace troupe::engine::cuda {

std::span<const segment> step_forecast::follow(const step_batch& batch, std::uint32_t max_context) {
  const auto goes_on = [](const segment& part, const auto& expected) {
    return part.tokens.size() == 1 &&
           std::pair(part.blocks.front(), part.first_position) == expected;
  };
  const bool is_alike = batch.readouts.size() == batch.segments.size() &&
                        std::ranges::equal(batch.segments, expected_, goes_on);
  streak_ = is_alike ? std::min(streak_ + 1, least_streak) : 0;
  expected_.clear();
  next_.assign(batch.segments.begin(), batch.segments.end());
  bool has_room = true;
  for (segment& part : next_) {
    part.first_position += static_cast<std::uint32_t>(part.tokens.size());
    expected_.emplace_back(part.blocks.front(), part.first_position);
    // A block that it has not written to may not be its own yet.
    has_room =
        has_room && part.first_position % block_tokens != 0 && part.first_position < max_context;
  }
  return streak_ == least_streak && has_room ? std::span<const segment>(next_)
                                             : std::span<const segment>();
}

} // namespace troupe::engine::cuda
