#include "cluster/scaling/load_gauge.hpp"

#include <algorithm>

namespace troupe::cluster {

demand_sample load_gauge::read(const role_demand& demand, const role_supply& supply,
                               time_point now) {
  // Replicas that are stuck do nothing, which would make any demand endless.
  constexpr double most_overload = 20;
  const auto share = [](double amount, double each) { return each > 0 ? amount / each : 0; };
  busy_ = std::min<double>(supply.ready,
                           std::max({share(demand.used, supply.rated_units), demand.full_replicas,
                                     share(demand.running, supply.concurrency_target)}));
  used_sum_.add(demand.used, now);
  busy_sum_.add(busy_, now);
  const double measured = share(used_sum_.at(now), busy_sum_.at(now));
  const double units_each = measured > 0 ? measured : supply.rated_units;
  const double most = most_overload * std::max(supply.ready, 1U);
  // Before the first answer, all that is known is that something waits.
  const double least = demand.backlog > 0 && measured == 0 ? supply.ready + 1.0 : 0;
  return {.load = std::clamp(busy_ + share(demand.unmet, units_each), least, most),
          .backlog_seconds = std::clamp(60 * share(demand.backlog, units_each), 0.0, 60 * most),
          .is_active = demand.is_active};
}

} // namespace troupe::cluster
