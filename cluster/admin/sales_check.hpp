#pragma once

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// Throws `admin_error`, with the numbers, if the change sells what cannot be delivered or takes
/// away what has been sold. A cluster that is short already, having lost a node, may still be
/// changed in any way that makes it no shorter.
void check_sales(const desired_state& before, const desired_state& after, const cluster_view& view);

} // namespace troupe::cluster
