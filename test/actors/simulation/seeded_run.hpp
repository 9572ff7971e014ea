#pragma once

#include <cstdint>

#include "test/actors/simulation/seeds.hpp"

namespace troupe::test::simulation {

/// Starts a cluster, strikes it with faults under load, lets it heal, and has it serve. All that
/// happens follows from the seed.
run_report run_seed(std::uint64_t seed);

} // namespace troupe::test::simulation
