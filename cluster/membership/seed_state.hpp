#pragma once

#include <string>
#include <vector>

#include "cluster/types/desired_state.hpp"

namespace troupe::cluster {

/// What a new cluster starts with.
desired_state seed_state(const config::cluster_settings& file);

/// The endpoints and tenants on which the file and the store differ, such as "endpoint chat".
std::vector<std::string> disagreements(const desired_state& seed, const desired_state& stored);

} // namespace troupe::cluster
