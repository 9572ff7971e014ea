#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "engine/types/replica.hpp"

namespace troupe::cluster {

struct worker_started {
  std::int32_t pid = 0;
};

struct worker_loaded {
  engine::replica_facts facts;
};

struct worker_load_changed {
  engine::replica_load load;
};

/// It was asked to stop, and will once its sequences have finished.
struct worker_leaving {};

struct worker_ended {
  /// One line for the user.
  std::string error;
  /// The model's files or the grant are at fault, so the next worker will likely fail too.
  bool is_permanent = false;
};

/// What happens to a replica's worker. `worker_ended` comes last, and exactly once for each start.
using replica_event =
    std::variant<worker_started, worker_loaded, worker_load_changed, worker_leaving, worker_ended>;

} // namespace troupe::cluster
