#include "engine/predict/rehearsal.hpp"

#include <utility>

#include "engine/predict/open_job.hpp"
#include "engine/types/elements.hpp"
#include "engine/types/rows.hpp"

namespace troupe::engine {

rehearsal::rehearsal(prediction_request example, bool may_grow)
    : batch_(std::move(example)), may_grow_(may_grow && row_count(batch_) > 0U) {
  if (may_grow_) {
    batch_ = slice_rows(batch_, 0, 1);
  }
}

bool rehearsal::advance(double seconds, batch_sizer& sizer) {
  constexpr std::uint32_t runs_at_each_size = 3;
  constexpr std::uint64_t largest_size = 4096;
  constexpr std::uint64_t most_bytes = std::uint64_t{8} << 20U;
  const std::uint64_t size = padded_size(batch_);
  sizer.record(size, seconds);
  if (++runs_at_this_size_ < runs_at_each_size) {
    return true;
  }
  if (!may_grow_ || seconds > longest_seconds || size > sizer.limit() || 2 * size > largest_size ||
      2 * content_bytes(batch_.inputs) > most_bytes) {
    return false;
  }
  runs_at_this_size_ = 0;
  append_rows(batch_, prediction_request(batch_));
  return true;
}

} // namespace troupe::engine
