#pragma once

#include <optional>
#include <string>

#include "actors/framework/caf.hpp"
#include "cluster/types/desired_state.hpp"

namespace troupe::actors {

/// Replaces the stored state, whole or not at all, provided that this node still leads. The answer
/// is `state_saved` or `leadership_lost`, within a few seconds. Send the next only after it.
struct save_state {
  cluster::desired_state state;
};

/// Opens the store, and stands for election for as long as it lives. It resigns when it ends.
using store_keeper_actor = accepts<save_state>;

/// This node alone may now save.
struct leadership_won {
  /// Absent: the store is empty.
  std::optional<cluster::desired_state> state;
};

/// It would survive the death of every process.
struct state_saved {};

/// Comes before another node can win. A save that was under way may or may not have happened.
struct leadership_lost {
  std::string reason;
};

using store_client = accepts<leadership_won, state_saved, leadership_lost>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::save_state)
TROUPE_LOCAL_MESSAGE(troupe::actors::leadership_won)
TROUPE_LOCAL_MESSAGE(troupe::actors::state_saved)
TROUPE_LOCAL_MESSAGE(troupe::actors::leadership_lost)
