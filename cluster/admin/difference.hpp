#pragma once

#include <vector>

#include "cluster/types/admin_outcome.hpp"
#include "cluster/types/event.hpp"

namespace troupe::cluster {

struct state_difference {
  std::vector<state_change> changes;
  /// One for each change, and one more for prices that change with other settings.
  std::vector<event> events;
};

state_difference compare_states(const desired_state& before, const desired_state& after);

} // namespace troupe::cluster
