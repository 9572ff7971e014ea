#include "cluster/replicas/restart_backoff.hpp"

#include <algorithm>

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

duration doubled(duration first, std::uint32_t times, duration limit) {
  constexpr std::uint32_t enough_to_pass_any_limit = 20;
  return std::min<duration>(limit, first * (1U << std::min(times, enough_to_pass_any_limit)));
}

} // namespace

duration restart_backoff::after_failed_start() {
  return doubled(250ms, failed_starts_++, 30s);
}

duration restart_backoff::after_crash(duration served) {
  failed_starts_ = 0;
  recent_crashes_ = served < 10s ? recent_crashes_ + 1 : 1;
  return recent_crashes_ == 1 ? duration::zero() : doubled(100ms, recent_crashes_ - 2, 2s);
}

} // namespace troupe::cluster
