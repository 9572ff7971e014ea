#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "test/actors/simulation/seeds.hpp"
#include "test/actors/simulation/transfer_faults.hpp"
#include "test/actors/simulation/transfer_trap.hpp"

namespace troupe::test::simulation {

struct transfer_plan {
  engine::transfer_purpose purpose{};
  transfer_moment moment;
  bool hits_sender = false;
  transfer_fault fault;

  /// A run counts this when its fault has struck.
  [[nodiscard]] std::string name() const;
};

/// Every combination. Seeds go through them in turn.
const std::vector<transfer_plan>& transfer_plans();

/// Starts a small cluster, brings a transfer about, and strikes it as the seed's plan says. The
/// layout, the other requests and all timing also follow from the seed.
run_report run_transfer_seed(std::uint64_t seed);

} // namespace troupe::test::simulation
