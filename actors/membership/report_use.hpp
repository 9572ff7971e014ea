#pragma once

#include <optional>
#include <vector>

#include "actors/framework/caf.hpp"
#include "cluster/types/node_status.hpp"

namespace troupe::actors {

// Each replaces one part of this node's status. Nothing comes back, and a repeat is harmless.

struct report_use {
  std::vector<cluster::endpoint_use> use;
};

struct report_trials {
  std::vector<cluster::revision_trial> trials;
};

struct report_spares {
  std::vector<cluster::spare_view> spares;
};

struct report_gpus {
  std::vector<engine::gpu_state> gpus;
};

struct report_scaling {
  std::optional<cluster::scaling_report> scaling;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::report_use)
TROUPE_LOCAL_MESSAGE(troupe::actors::report_trials)
TROUPE_LOCAL_MESSAGE(troupe::actors::report_spares)
TROUPE_LOCAL_MESSAGE(troupe::actors::report_gpus)
TROUPE_LOCAL_MESSAGE(troupe::actors::report_scaling)
