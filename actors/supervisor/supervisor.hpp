#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "actors/framework/address.hpp"
#include "actors/recorder/protocol.hpp"
#include "actors/supervisor/actor_tree.hpp"
#include "cluster/supervision/restart_policy.hpp"

namespace troupe::actors {

struct child_spec {
  std::string name;
  /// Makes a leaf, afresh each time. Empty for a supervisor, which has the last two instead.
  std::function<caf::actor(caf::actor_system&)> start;
  /// Where others reach the leaf.
  std::shared_ptr<actor_slot> slot;
  cluster::restart_strategy strategy = cluster::restart_strategy::one_for_one;
  /// In the order in which they start.
  std::vector<child_spec> children;
};

/// A supervisor has restarted a child, which knows nothing yet.
struct child_restarted {};

/// Ends a child for good. Nothing comes back.
struct dismiss_child {
  std::string name;
};

/// When it ends, so do its children. It fails when restarting one of them does not help.
using supervisor_actor = accepts<dismiss_child>;

struct supervisor_settings {
  /// Its own, in the tree.
  std::string path;
  child_spec spec;
  std::shared_ptr<actor_tree> tree;
  address<event_sink> recorder;
  address<accepts<child_restarted>> observer;
};

supervisor_actor spawn_supervisor(caf::actor_system& system, supervisor_settings settings);

/// Why an actor has ended, in a few words.
std::string describe_end(const caf::actor_system& system, const caf::error& reason);

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::child_restarted)
TROUPE_LOCAL_MESSAGE(troupe::actors::dismiss_child)
