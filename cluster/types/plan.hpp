#pragma once

#include <string>
#include <variant>
#include <vector>

#include "cluster/types/views.hpp"
#include "engine/types/replica.hpp"

namespace troupe::cluster {

struct no_room {
  /// What the replica needs and what there is, as one line for the user.
  std::string reason;
};

using replica_placement = std::variant<engine::resource_grant, no_room>;

/// What should run for one endpoint.
struct endpoint_plan {
  endpoint_view endpoint;
  /// What every replica runs, but for the grant.
  engine::replica_spec spec;
  /// One for each replica.
  std::vector<replica_placement> placements;
};

} // namespace troupe::cluster
