#include "cluster/scaling/recent_load.hpp"

#include <algorithm>

namespace troupe::cluster {

void recent_load::add(double load) {
  totals_.push_back(totals_.back() + load);
  if (totals_.size() > kept_seconds + 1) {
    totals_.pop_front();
  }
}

double recent_load::mean(std::size_t seconds, std::size_t ago) const {
  const std::size_t end = totals_.size() - 1 - std::min(ago, totals_.size() - 1);
  const std::size_t count = std::min(seconds, end);
  return count == 0 ? 0 : (totals_[end] - totals_[end - count]) / static_cast<double>(count);
}

// A line is fitted to the means of twelve parts. It explains at most 76% of a single step, which
// will not go on rising.
double recent_load::trend(double seconds) const {
  constexpr std::size_t parts = 12;
  constexpr std::size_t part_seconds = 10;
  constexpr double window = parts * part_seconds;
  constexpr double least_explained = 0.9;
  if (totals_.size() <= parts * part_seconds) {
    return 0;
  }
  const double level = mean(parts * part_seconds);
  double time_squares = 0;
  double load_squares = 0;
  double products = 0;
  for (std::size_t part = 0; part < parts; ++part) {
    const double time = (window / 2) - ((static_cast<double>(part) + 0.5) * part_seconds);
    const double load = mean(part_seconds, part * part_seconds) - level;
    time_squares += time * time;
    load_squares += load * load;
    products += time * load;
  }
  if (products <= 0 || products * products < least_explained * time_squares * load_squares) {
    return 0;
  }
  // No further ahead than it has looked back.
  return level + (products / time_squares * ((window / 2) + std::min(seconds, window)));
}

} // namespace troupe::cluster
