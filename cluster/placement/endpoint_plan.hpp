#pragma once

#include "cluster/placement/endpoint_round.hpp"

namespace troupe::cluster {

struct room_needs {
  /// Some replica that it is to have has found no room.
  bool lacks_room = false;
  /// And none of its own is in the way.
  bool needs_others_to_move = false;
};

/// One round of the planner for all of an endpoint's replicas.
///
/// In a rollout the current revision gets replicas for its next share of the requests. The previous
/// one keeps its full strength, so that a rollback is instant, unless the split is to last or there
/// is no room for both.
room_needs plan_endpoint(endpoint_round::situation facts, const endpoint_record& endpoint,
                         placement& placed, plan_outcome& outcome);

/// Adds the decoders that it would get next.
void plan_spares(endpoint_round::situation facts, const endpoint_record& endpoint,
                 std::uint32_t count, placement& placed);

} // namespace troupe::cluster
