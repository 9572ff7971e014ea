#include "engine/predict/batch_sizer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

namespace troupe::engine {
namespace {

constexpr double least_seconds = 1e-9;
/// A shorter batch would cost more on its way to and from the model than in it.
constexpr double short_batch_seconds = 0.005;
constexpr double long_batch_seconds = 0.1;
constexpr double largest_limit = 1U << 20U;
constexpr std::uint64_t batches_between_trials = 32;

bool differ_by_much(double left, double right) {
  constexpr double tolerance = 1.5;
  return left > right * tolerance || right > left * tolerance;
}

} // namespace

batch_sizer::sample batch_sizer::size_class::typical() const {
  std::array sorted = latest;
  const auto held = std::span(sorted).first(std::min<std::size_t>(count, sorted.size()));
  // Among a few, most may have lost their core. The fastest is never far too fast.
  const auto chosen = held.begin() + (held.size() < sorted.size() ? 0 : 2);
  std::ranges::nth_element(held, chosen, {}, &sample::seconds_each);
  return *chosen;
}

void batch_sizer::record(std::uint64_t size, double seconds) {
  constexpr std::uint64_t batches_averaged = 16;
  size = std::max<std::uint64_t>(size, 1);
  const sample batch{static_cast<double>(size), std::max(seconds, least_seconds)};
  // No trial reaches these sizes, so what is known of them could never be corrected.
  if (batches_ % (8 * batches_between_trials) == 0) {
    classes_.erase(classes_.upper_bound(2 * limit_), classes_.end());
  }
  size_class& peers = classes_[std::bit_floor(size)];
  peers.latest.at(peers.count++ % peers.latest.size()) = batch;
  ++batches_;
  total_seconds_ += seconds;
  usual_size_ +=
      (batch.size - usual_size_) / static_cast<double>(std::min(batches_, batches_averaged));
  // A fit takes longer than the batch of a small model does.
  if (peers.count <= peers.latest.size() || seconds >= short_batch_seconds / 10 ||
      batches_ % batches_between_trials == 0) {
    learn();
  }
}

batch_room batch_sizer::room() const {
  const bool is_trial = batches_ % batches_between_trials == batches_between_trials - 1;
  const double padding = classes_.size() > 1 ? fixed_seconds_ / seconds_each_ : 0;
  return {.size = is_trial ? 2 * limit_ : limit_,
          .padding =
              std::max(static_cast<std::uint64_t>(std::min(padding, largest_limit)), limit_ / 32)};
}

bool batch_sizer::has_seen_enough() const {
  return batches_ >= (classes_.size() > 1 ? 8 : 32) || total_seconds_ >= 5;
}

std::optional<step_costs> batch_sizer::take_costs(bool is_merging) {
  if (!std::exchange(has_learnt_more_, false)) {
    return std::nullopt;
  }
  const double size = is_merging ? static_cast<double>(limit_) : std::round(usual_size_);
  const step_costs costs{.step_seconds = fixed_seconds_,
                         .token_seconds = seconds_each_,
                         .step_tokens = static_cast<std::uint32_t>(std::min(size, largest_limit))};
  const auto has_moved_at = [&](std::uint32_t tokens) {
    return differ_by_much(costs.seconds({tokens}), published_->seconds({tokens}));
  };
  if (published_ && !differ_by_much(costs.step_tokens, published_->step_tokens) &&
      !has_moved_at(1) && !has_moved_at(costs.step_tokens)) {
    return std::nullopt;
  }
  return published_ = costs;
}

void batch_sizer::learn() {
  std::vector<sample> points;
  points.reserve(classes_.size());
  for (const auto& [size, peers] : classes_) {
    // To believe too soon that a size gains nothing would keep it from being tried again.
    constexpr std::uint64_t batches_to_believe = 3;
    const sample point = peers.typical();
    if (points.empty() || peers.count >= batches_to_believe ||
        point.seconds_each() < points.back().seconds_each()) {
      points.push_back(point);
    }
  }
  fit_line(points);
  double limit = std::min(4 * points.back().size, largest_limit);
  // One size alone cannot tell the fixed cost from that of the rows.
  if (points.size() > 1) {
    const double seconds = std::clamp(50 * fixed_seconds_, short_batch_seconds,
                                      std::max(long_batch_seconds, 4 * fixed_seconds_));
    limit = std::min(limit, (seconds - fixed_seconds_) / seconds_each_);
    const sample& fastest = *std::ranges::min_element(points, {}, &sample::seconds_each);
    if (differ_by_much(points.back().seconds_each(), fastest.seconds_each())) {
      limit = std::min(limit, fastest.size);
    }
  }
  limit_ = static_cast<std::uint64_t>(std::max(std::round(limit), 1.0));
  has_learnt_more_ = true;
}

/// Least squares of the relative errors, since the times span orders of magnitude.
void batch_sizer::fit_line(const std::vector<sample>& points) {
  double weights = 0;
  sample mean{0, 0};
  for (const sample& point : points) {
    const double weight = 1 / (point.seconds * point.seconds);
    weights += weight;
    mean.size += weight * point.size;
    mean.seconds += weight * point.seconds;
  }
  mean = {mean.size / weights, mean.seconds / weights};
  double spread = 0;
  double covariance = 0;
  for (const sample& point : points) {
    const double weighted_offset = (point.size - mean.size) / (point.seconds * point.seconds);
    spread += weighted_offset * (point.size - mean.size);
    covariance += weighted_offset * (point.seconds - mean.seconds);
  }
  const double slope = points.size() > 1 ? covariance / spread : mean.seconds_each();
  // No row is free: the rows of the largest batch take at least a hundredth of its time.
  seconds_each_ =
      std::min(std::max(slope, points.back().seconds_each() / 100), mean.seconds_each());
  fixed_seconds_ = std::max(mean.seconds - (seconds_each_ * mean.size), 0.0);
}

} // namespace troupe::engine
