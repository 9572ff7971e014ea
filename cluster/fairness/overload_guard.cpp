#include "cluster/fairness/overload_guard.hpp"

#include <algorithm>

#include "cluster/cost/seconds.hpp"

namespace troupe::cluster {

bool overload_guard::is_in_crowd(std::size_t attempts, double calm_seconds, time_point now) {
  // A client's next request may overtake the news that its last one has finished.
  constexpr std::size_t overlap = 2;
  if (is_flooded(now)) {
    return false;
  }
  if (now >= crowded_until_) {
    gathered_at_ = now + gathering;
    crowd_ = 0;
  }
  crowded_until_ = seconds_after(now, calm_seconds);
  if (now < gathered_at_) {
    crowd_ = std::max(crowd_, attempts + overlap);
  }
  return attempts <= crowd_;
}

std::chrono::milliseconds overload_guard::refuse(const std::string& tenant, double excess_seconds,
                                                 double turn_seconds, double calm_seconds,
                                                 time_point now) {
  if (!is_flooded(now)) {
    std::erase_if(promised_until_, [&](const auto& each) { return each.second < now; });
  }
  flooded_until_ = seconds_after(now, calm_seconds);
  time_point& promised = promised_until_.try_emplace(tenant, now).first->second;
  const time_point turn = std::max(seconds_after(now, excess_seconds),
                                   std::min(promised, seconds_after(now, longest_retry_seconds)));
  promised = seconds_after(turn, turn_seconds);
  return std::chrono::ceil<std::chrono::milliseconds>(turn - now);
}

} // namespace troupe::cluster
