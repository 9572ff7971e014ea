#pragma once

#include <cstdint>

#include "cluster/types/model_units.hpp"

namespace troupe::cluster {

/// What one router has been asked of an endpoint in its last second.
struct endpoint_demand {
  /// Means over that time: the requests at replicas, and the replicas that had a line.
  double running = 0;
  double full_replicas = 0;
  /// In model units a minute: what replicas did, and what came on top of that. The second is what
  /// was refused plus the growth of the lines, and so is negative while those shrink.
  work_cost used;
  work_cost unmet;
  /// The model units that wait in lines.
  work_cost backlog;
  /// It has had a request, running or waiting.
  bool is_active = false;

  endpoint_demand& operator+=(const endpoint_demand& more) {
    running += more.running;
    full_replicas += more.full_replicas;
    used += more.used;
    unmet += more.unmet;
    backlog += more.backlog;
    is_active = is_active || more.is_active;
    return *this;
  }

  bool operator==(const endpoint_demand&) const = default;
};

} // namespace troupe::cluster
