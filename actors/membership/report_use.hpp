#pragma once

#include <vector>

#include "actors/framework/caf.hpp"
#include "cluster/types/node_status.hpp"

namespace troupe::actors {

/// Replaces the `use` in this node's status. Nothing comes back, and a repeat is harmless.
struct report_use {
  std::vector<cluster::endpoint_use> use;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::report_use)
