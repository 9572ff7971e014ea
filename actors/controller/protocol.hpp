#pragma once

#include "actors/membership/view_changed.hpp"
#include "actors/scaler/protocol.hpp"
#include "actors/store_keeper/protocol.hpp"
#include "cluster/types/proposal.hpp"

namespace troupe::actors {

/// Both of its functions run on the controller's turn, so they must be quick and own what they use.
using propose_change = cluster::proposal;

/// Runs on every controller node, and acts only while that node leads.
using controller_actor =
    store_client::extend_with<accepts<propose_change, view_changed, scaling_advised>>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::propose_change)
