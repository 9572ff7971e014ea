#pragma once

#include "actors/framework/address.hpp"
#include "cluster/types/event.hpp"

namespace troupe::actors {

/// Logs an event of this node, and has every node keep it. Nothing comes back.
struct record_event {
  cluster::event event;
};

using event_sink = accepts<record_event>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::record_event)
