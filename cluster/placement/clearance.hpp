#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// Replicas that leave a node, so that a larger one fits there.
struct clearance {
  std::string node;
  /// Until it has its replica there, no other endpoint gets one.
  std::string endpoint;
  std::set<replica_id> movers;
};

/// The one with the fewest movers, all of which are smaller than `needy` and have room elsewhere.
/// A replica of several ranks is never moved.
std::optional<clearance> find_clearance(
    const assignment& needy, const std::map<std::string, std::vector<assignment>>& assignments,
    const desired_state& desired, const cluster_view& view);

} // namespace troupe::cluster
