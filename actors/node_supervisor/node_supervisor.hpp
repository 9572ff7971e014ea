#pragma once

#include <functional>
#include <optional>
#include <string>

#include "actors/framework/caf.hpp"
#include "actors/node_supervisor/node_tree.hpp"

namespace troupe::actors {

/// The first one lets running requests finish, and the second does not. Either way the supervisor
/// then ends.
struct stop_node {};

/// Starts a node's tree and sees to its shutdown. All the node's actors end when it does.
using node_supervisor_actor = accepts<stop_node>;

struct node_supervisor_settings {
  node_setup setup;
  node_surroundings surroundings;
  /// Called just before the supervisor ends, with one line for the user unless all went well.
  std::function<void(std::optional<std::string>)> on_stop;
};

node_supervisor_actor spawn_node_supervisor(caf::actor_system& system,
                                            node_supervisor_settings settings);

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::stop_node)
