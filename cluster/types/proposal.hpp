#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// An edit of the desired state, for the leader to make. Proposals take turns.
struct proposal {
  using answer = std::function<void(std::optional<std::string> failure)>;

  /// Gets a copy of the latest state, with its `version` raised already. Returns false to leave the
  /// state as it was. Raising `term` begins a new one. It is not called if this node does not lead.
  std::function<bool(desired_state& state, const cluster_view& view)> edit;
  /// Called once, unless the controller fails: with nothing once the edit is stored or has
  /// declined, or with one line that says why it may not have been.
  answer done;
};

} // namespace troupe::cluster
