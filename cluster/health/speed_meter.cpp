#include "cluster/health/speed_meter.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace troupe::cluster {

std::optional<double> speed_meter::measure(const worker_evidence& evidence) {
  constexpr std::size_t fewest = 3;
  constexpr std::size_t most = 9;
  if (evidence.step_time <= duration::zero()) {
    return std::nullopt;
  }
  recent_.push_back(evidence.work / std::chrono::duration<double>(evidence.step_time).count());
  if (recent_.size() > most) {
    recent_.pop_front();
  }
  std::vector<double> sorted(recent_.begin(), recent_.end());
  std::ranges::sort(sorted);
  const double speed = sorted[sorted.size() / 2];
  if (sorted.size() < fewest || std::abs(speed - published_) <= published_ / 10) {
    return std::nullopt;
  }
  published_ = speed;
  return speed;
}

} // namespace troupe::cluster
