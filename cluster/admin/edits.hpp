#pragma once

#include <vector>

#include "cluster/types/admin_command.hpp"
#include "cluster/types/admin_outcome.hpp"
#include "cluster/types/cluster_view.hpp"
#include "cluster/types/event.hpp"

namespace troupe::cluster {

struct edit_result {
  admin_outcome outcome;
  /// Absent if the command was refused, changes nothing or is a dry run.
  std::optional<desired_state> next;
  /// To be recorded once `next` is stored.
  std::vector<event> events;
};

/// Works out what an operator's command does. `state` is the latest, with its version raised by one
/// already.
edit_result edit_state(const state_command& command, const admin_caller& caller,
                       const desired_state& stored, const cluster_view& view);

} // namespace troupe::cluster
