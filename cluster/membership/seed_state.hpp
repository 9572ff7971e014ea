#pragma once

#include <string>
#include <vector>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// What a new cluster starts with.
desired_state seed_state(const config::cluster_settings& file);

/// Adds the nodes that have joined, and takes each live node's word for its own settings. Returns
/// whether that changed anything.
bool enrol_live_nodes(desired_state& state, const cluster_view& view);

/// The endpoints and tenants on which the file and the store differ, such as "endpoint chat".
std::vector<std::string> disagreements(const desired_state& seed, const desired_state& stored);

} // namespace troupe::cluster
