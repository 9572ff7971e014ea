#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "actors/framework/caf.hpp"
#include "cluster/types/desired_state.hpp"

namespace troupe::actors {

/// Counts the elections that this process has won, over all its keepers. A message may be read only
/// after its office was lost and the next one won, and must not pass for one of the next.
enum class office_number : std::uint64_t {};

/// Replaces the stored state, whole or not at all, provided that this node has led ever since that
/// election. The answer is `state_saved` or `leadership_lost`, within a few seconds. Send the next
/// only after it.
struct save_state {
  office_number office{};
  cluster::desired_state state;
};

/// Opens the store, and stands for election for as long as it lives. It resigns when it ends.
using store_keeper_actor = accepts<save_state>;

/// This node alone may now save.
struct leadership_won {
  office_number office{};
  /// Absent: the store is empty.
  std::optional<cluster::desired_state> state;
};

/// It would survive the death of every process.
struct state_saved {
  office_number office{};
};

/// Comes before another node can win. A save that was under way may or may not have happened.
struct leadership_lost {
  office_number office{};
  std::string reason;
};

using store_client = accepts<leadership_won, state_saved, leadership_lost>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::save_state)
TROUPE_LOCAL_MESSAGE(troupe::actors::leadership_won)
TROUPE_LOCAL_MESSAGE(troupe::actors::state_saved)
TROUPE_LOCAL_MESSAGE(troupe::actors::leadership_lost)
