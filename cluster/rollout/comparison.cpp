#include "cluster/rollout/comparison.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

constexpr std::uint64_t least_failures = 3;

double failure_share(const revision_trial& trial) {
  const auto failures = static_cast<double>(trial.failures);
  return failures / std::max(failures + static_cast<double>(trial.served()), 1.0);
}

/// Its time at the low end of what chance allows for that share, or with `side` 1 at the high end.
double seconds_within_chance(const revision_trial& trial, double share, double side) {
  constexpr double standard_errors = 2;
  const double error = std::sqrt(share * (1 - share) / static_cast<double>(trial.served()));
  return trial.seconds_for(std::clamp(share + (side * standard_errors * error), 0.0, 1.0));
}

} // namespace

revision_trial trial_of(const endpoint_record& endpoint, std::uint64_t revision,
                        const cluster_view& view) {
  revision_trial total{endpoint.settings.name,
                       endpoint.rollout ? endpoint.rollout->id : endpoint.probation, revision};
  for (const node_view& node : view.nodes) {
    for (const revision_trial& each : node.status.trials) {
      if (node.is_alive() && each.endpoint == total.endpoint && each.rollout == total.rollout &&
          each.revision == revision) {
        total += each;
      }
    }
  }
  return total;
}

std::optional<std::string> how_broken(const revision_trial& fresh) {
  if (fresh.failures < least_failures || fresh.failures <= fresh.served()) {
    return std::nullopt;
  }
  return fmt::format("it has failed {} of its first {} requests", fresh.failures,
                     fresh.failures + fresh.served());
}

std::optional<std::string> how_worse(const revision_trial& fresh, const revision_trial& proven) {
  constexpr double tolerated_failure_share = 0.01;
  if (fresh.failures >= least_failures &&
      failure_share(fresh) > (2 * failure_share(proven)) + tolerated_failure_share) {
    return fmt::format("it has failed {} of {} requests, and revision {} {} of {}", fresh.failures,
                       fresh.failures + fresh.served(), proven.revision, proven.failures,
                       proven.failures + proven.served());
  }
  constexpr std::uint64_t least_served = 20;
  constexpr double tolerated_factor = 2;
  constexpr double tolerated_seconds = 0.025;
  if (std::min(fresh.served(), proven.served()) < least_served) {
    return std::nullopt;
  }
  for (const double share : {0.5, 0.9}) {
    if (seconds_within_chance(fresh, share, -1) >
        (tolerated_factor * seconds_within_chance(proven, share, 1)) + tolerated_seconds) {
      return fmt::format(
          "it has answered {:.0f}% of {} requests within {:.3g} s, and revision {} within {:.3g} s",
          100 * share, fresh.served(), fresh.seconds_for(share), proven.revision,
          proven.seconds_for(share));
    }
  }
  return std::nullopt;
}

} // namespace troupe::cluster
