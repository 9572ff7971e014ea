#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/framework/caf.hpp"
#include "actors/node_agent/protocol.hpp"
#include "cluster/types/views.hpp"

namespace troupe::actors {

/// To the manager's parent, once: each replica has been ready or has been given up on for now.
/// Nothing comes back, and failed replicas are still tried again.
struct replicas_settled {
  std::string endpoint;
  std::vector<cluster::replica_view> replicas;
  /// Present if none got ready: one line for the user.
  std::optional<std::string> error;
};

/// Keeps the replicas of one endpoint running, and tells the router and the ingress about them.
using replica_manager_actor = accepts<replica_report>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::replicas_settled)
