#include "cluster/health/step_times.hpp"

#include <algorithm>
#include <bit>
#include <iterator>

namespace troupe::cluster {
namespace {

engine::step_timing median_step(std::vector<engine::step_timing> steps) {
  std::ranges::sort(steps, {}, &engine::step_timing::microseconds);
  return steps[(steps.size() - 1) / 2];
}

/// In most models attention takes a longer context than this to cost as much as the weights do.
double most_work(const engine::step_size& size) {
  constexpr double context_of_equal_cost = 1024;
  return size.tokens + (static_cast<double>(size.attended) / context_of_equal_cost);
}

} // namespace

void step_times::record(const engine::step_timing& step) {
  if (step.size.tokens == 0) {
    return;
  }
  longest_ = std::max<duration>(longest_, std::chrono::microseconds(step.microseconds));
  std::vector<engine::step_timing>& steps = recent_[std::bit_floor(step.size.tokens)];
  if (steps.size() == 3) {
    steps.erase(steps.begin());
  }
  steps.push_back(
      {step.size, step.microseconds - std::min(step.microseconds, step.waiting_microseconds)});
}

duration step_times::allowance(const engine::step_size& size) const {
  if (recent_.empty()) {
    return {};
  }
  const auto not_smaller = recent_.lower_bound(std::bit_floor(size.tokens));
  const auto nearest = not_smaller != recent_.end() ? not_smaller : std::prev(not_smaller);
  const engine::step_timing known = median_step(nearest->second);
  const double growth = std::max(static_cast<double>(size.tokens) / known.size.tokens,
                                 most_work(size) / most_work(known.size));
  return std::chrono::round<duration>(std::chrono::microseconds(known.microseconds) *
                                      std::max(4.0, 2 * growth));
}

duration step_times::shortest() const {
  if (recent_.empty()) {
    return {};
  }
  return std::chrono::microseconds(median_step(recent_.begin()->second).microseconds);
}

} // namespace troupe::cluster
