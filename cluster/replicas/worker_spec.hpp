#pragma once

#include <optional>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// What this node's worker for the assignment is to run. Absent while its model is being fetched.
std::optional<engine::replica_spec> worker_spec(const assignment& order, const cluster_view& view);

} // namespace troupe::cluster
