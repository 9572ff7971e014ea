#include "cluster/scaling/rise_margin.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace troupe::cluster {
namespace {

constexpr double uncovered_share = 0.05;
constexpr double margin_memory_seconds = 12 * 3600;
/// It starts as if after an hour without a rise, so that one early spike is not taken for a habit.
constexpr double assumed_calm_seconds = 3600;
/// A rise from next to nothing is a new start, which no margin would have covered.
constexpr double least_telling_load = 0.1;

} // namespace

rise_margin::rise_margin() {
  rises_.front() = assumed_calm_seconds;
}

void rise_margin::plan(double load, std::int64_t due_second) {
  if (load >= least_telling_load) {
    plans_.push_back({load, due_second});
  }
}

void rise_margin::observe(double load, std::int64_t second) {
  const auto elapsed = static_cast<double>(second - std::exchange(last_second_, second));
  if (plans_.empty() || plans_.front().due_second > second) {
    return;
  }
  const double kept = std::exp(-elapsed / margin_memory_seconds);
  std::ranges::for_each(rises_, [kept](double& seconds) { seconds *= kept; });
  for (; !plans_.empty() && plans_.front().due_second <= second; plans_.pop_front()) {
    const double planned = plans_.front().load;
    const double steps = std::ceil((load - planned) / std::sqrt(planned) / z_step);
    const auto last = static_cast<double>(rises_.size() - 1);
    rises_.at(static_cast<std::size_t>(std::clamp(steps, 0.0, last))) += elapsed;
  }
  double allowed = uncovered_share * std::accumulate(rises_.begin(), rises_.end(), 0.0);
  std::size_t entry = rises_.size() - 1;
  for (; entry > 0 && rises_.at(entry) <= allowed; --entry) {
    allowed -= rises_.at(entry);
  }
  z_ = static_cast<double>(entry) * z_step;
}

double rise_margin::for_load(double load) const {
  return z_ * std::sqrt(load);
}

} // namespace troupe::cluster
