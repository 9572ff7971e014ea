#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "actors/membership/view_changed.hpp"
#include "actors/scaler/protocol.hpp"
#include "actors/store_keeper/protocol.hpp"

namespace troupe::actors {

/// Has the leader edit the desired state. Proposals take turns. Both functions run on the
/// controller's turn, so they must be quick and own what they use.
struct propose_change {
  /// Gets a copy of the latest state, with its `version` raised already. Returns false to leave the
  /// state as it was. Raising `term` begins a new one. It is not called if this node does not lead.
  std::function<bool(cluster::desired_state& state, const cluster::cluster_view& view)> edit;
  /// Called once, unless the controller fails: with nothing once the edit is stored or has
  /// declined, or with one line that says why it may not have been.
  std::function<void(std::optional<std::string> failure)> done;
};

/// Runs on every controller node, and acts only while that node leads.
using controller_actor =
    store_client::extend_with<accepts<propose_change, view_changed, scaling_advised>>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::propose_change)
