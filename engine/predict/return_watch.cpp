#include "engine/predict/return_watch.hpp"

#include <algorithm>
#include <utility>

namespace troupe::engine {

void return_watch::begin(const ended_batch& batch) {
  // No answer gets to its client, and the next request here, in a quarter of less.
  constexpr double least_fixed_seconds = 0.004;
  last_ = batch;
  is_watching_ = batches_to_skip_ == 0 && batch.answered > 0 && batch.answered + batch.open > 1 &&
                 batch.fixed_seconds >= std::max(least_fixed_seconds, batch.seconds / 2);
  batches_to_skip_ -= std::min(batches_to_skip_, 1U);
}

double return_watch::patience_seconds(std::size_t open) const {
  return is_watching_ && open < last_.open + last_.answered ? last_.fixed_seconds / 4 : 0;
}

void return_watch::end(std::size_t open) {
  constexpr std::uint32_t most_skipped = 128;
  if (!std::exchange(is_watching_, false)) {
    return;
  }
  const bool have_returned = 2 * open > (2 * last_.open) + last_.answered;
  batches_to_skip_ = have_returned ? 0 : next_skip_;
  next_skip_ = have_returned ? next_skip_ / 2 : std::clamp(2 * next_skip_, 1U, most_skipped);
}

} // namespace troupe::engine
