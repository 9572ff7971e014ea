#pragma once

#include "actors/membership/view_changed.hpp"
#include "cluster/types/scaling.hpp"

namespace troupe::actors {

/// To the controller: for the scaler's first view, and then on each change. Nothing comes back.
struct scaling_advised {
  cluster::scaling_advice advice;
};

/// Runs on every controller node. It always learns, and speaks only while that node leads.
using scaler_actor = view_watcher;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::scaling_advised)
