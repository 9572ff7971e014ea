#pragma once

#include <functional>
#include <string>

#include "actors/framework/caf.hpp"
#include "cluster/types/admin_command.hpp"
#include "cluster/types/admin_outcome.hpp"

namespace troupe::actors {

/// Has an operator's command carried out. A retry is not always safe, so the desk makes none.
struct run_command {
  cluster::admin_command command;
  /// Where a `node_command` goes.
  std::string node;
  cluster::admin_caller caller;
  /// Called once, on the desk's turn and by a deadline; for a change, only after this node's view
  /// has shown it. It is dropped uncalled only if the desk never took the command.
  std::function<void(cluster::admin_outcome)> answer;
};

using command_runner = accepts<run_command>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::run_command)
