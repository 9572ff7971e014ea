#pragma once

#include <optional>
#include <string>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// Which endpoint would be left with nowhere to run if `node` took no replicas, and why. Drains are
/// taken from `state`, which may be ahead of the view.
std::optional<std::string> obstacle_to_drain(const std::string& node, const desired_state& state,
                                             const cluster_view& view);

} // namespace troupe::cluster
