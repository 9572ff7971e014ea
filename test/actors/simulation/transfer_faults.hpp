#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "test/actors/simulation/simulated_cluster.hpp"

namespace troupe::test::simulation {

struct transfer_victim {
  engine::kv_peer worker;
  /// The transfer's other end.
  engine::kv_peer partner;
  std::uint64_t request = 0;
};

/// What a fault takes away.
enum class fault_toll : std::uint8_t {
  /// Every worker must live through it.
  none,
  /// One worker dies.
  worker,
  /// One worker is rightly killed as frozen.
  frozen_worker,
  /// A node, at least for a while. It must not be the ingress, or no client would be left to ask.
  node,
};

struct transfer_fault {
  std::string_view name;
  /// Safe in the midst of a worker's turn. Returns how long the trouble lasts.
  duration (*strike)(simulated_cluster&, const transfer_victim&);
  fault_toll toll = fault_toll::none;
};

std::span<const transfer_fault> transfer_faults();

} // namespace troupe::test::simulation
