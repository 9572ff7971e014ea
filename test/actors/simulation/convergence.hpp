#pragma once

#include <string>

#include "test/actors/simulation/simulated_cluster.hpp"

// Each of these returns the first thing that is amiss, or no text.

namespace troupe::test::simulation {

/// All nodes are up, follow one leader and the stored state, and see the same replicas: as many as
/// are wanted, all current and ready.
std::string find_disagreement(simulated_cluster& cluster);

/// For a cluster without requests: nothing is held for one, and there are no more workers and
/// actors than the replicas and the trees account for.
std::string find_leak(simulated_cluster& cluster);

} // namespace troupe::test::simulation
