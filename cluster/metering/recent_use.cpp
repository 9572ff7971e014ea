#include "cluster/metering/recent_use.hpp"

namespace troupe::cluster {

void recent_use::add(std::span<const usage_row> rows, time_point now) {
  const auto second = std::chrono::floor<std::chrono::seconds>(now.time_since_epoch());
  seconds_.erase(seconds_.begin(), seconds_.upper_bound(second - std::chrono::minutes(1)));
  for (const auto& [key, counts] : rows) {
    if (counts.prefill_units + counts.decode_units > 0) {
      work_cost& sum = seconds_[second][key.endpoint];
      sum.prefill += counts.prefill_units;
      sum.decode += counts.decode_units;
    }
  }
}

std::vector<endpoint_use> recent_use::by_endpoint() const {
  std::map<std::string, work_cost> sums;
  for (const auto& [second, costs] : seconds_) {
    for (const auto& [endpoint, cost] : costs) {
      sums[endpoint].prefill += cost.prefill;
      sums[endpoint].decode += cost.decode;
    }
  }
  std::vector<endpoint_use> uses;
  uses.reserve(sums.size());
  for (const auto& [endpoint, sum] : sums) {
    uses.push_back({endpoint, sum.prefill, sum.decode});
  }
  return uses;
}

} // namespace troupe::cluster
