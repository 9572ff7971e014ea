#pragma once

#include <cstddef>
#include <string>

#include "cluster/types/cluster_view.hpp"
#include "cluster/types/shards.hpp"
#include "tools/sim/policies/policy.hpp"

namespace troupe::tools::sim {

/// The one endpoint, and its model.
inline constexpr const char* simulated_endpoint = "sim";

/// An idle cluster with a node for each ingress, and then one for each replica, four to a rack.
/// No two replicas have the same weights, so a router plans no transfer.
cluster::cluster_view simulated_view(const fleet_settings& settings);

/// Those of that view.
std::vector<cluster::shard_site> sites_in(const cluster::cluster_view& view);

} // namespace troupe::tools::sim
