#pragma once

#include "cluster/types/cluster_view.hpp"

// Until an upgrade is finalized, the store stays readable by the release that ran before it. Both
// throw `admin_error`.

namespace troupe::cluster {

/// Refuses unless every node of the cluster is alive and reads the latest format.
void finalize(desired_state& state, const cluster_view& view);

/// Refuses a change that needs a later format than `before` allows.
void check_format(const desired_state& before, const desired_state& after);

} // namespace troupe::cluster
