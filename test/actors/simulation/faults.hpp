#pragma once

#include "test/actors/simulation/simulated_cluster.hpp"

namespace troupe::test::simulation {

/// No fault outlasts this, but for a node that drains, and a frozen worker, which only its node can
/// end.
inline constexpr duration longest_fault = 12s;

/// Does one thing to the cluster, picked by the seed, and schedules its undoing.
void strike(simulated_cluster& cluster);

} // namespace troupe::test::simulation
