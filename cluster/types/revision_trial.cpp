#include "cluster/types/revision_trial.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace troupe::cluster {
namespace {

constexpr double entries_per_doubling = 4;
constexpr double first_entry_seconds = 0.001;

} // namespace

void revision_trial::add_served(double seconds) {
  const auto entry = static_cast<std::size_t>(
      std::ceil(entries_per_doubling * std::log2(std::max(seconds / first_entry_seconds, 1.0))));
  latencies.resize(std::max(latencies.size(), entry + 1));
  ++latencies[entry];
}

revision_trial& revision_trial::operator+=(const revision_trial& more) {
  failures += more.failures;
  is_loading = is_loading || more.is_loading;
  load_error = load_error.empty() ? more.load_error : load_error;
  latencies.resize(std::max(latencies.size(), more.latencies.size()));
  std::ranges::transform(more.latencies, latencies, latencies.begin(), std::plus());
  return *this;
}

std::uint64_t revision_trial::served() const {
  return std::accumulate(latencies.begin(), latencies.end(), std::uint64_t{0});
}

double revision_trial::seconds_for(double share) const {
  double left = share * static_cast<double>(served());
  std::size_t entry = 0;
  for (; entry + 1 < latencies.size(); ++entry) {
    left -= static_cast<double>(latencies[entry]);
    if (left <= 0) {
      break;
    }
  }
  return first_entry_seconds * std::exp2(static_cast<double>(entry) / entries_per_doubling);
}

} // namespace troupe::cluster
