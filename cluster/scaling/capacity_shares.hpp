#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cluster/placement/node_room.hpp"
#include "cluster/types/cluster_view.hpp"

// Divides the hardware when endpoints want more than there is. It packs on paper, from empty nodes,
// and leaves it to the planner to get there.

namespace troupe::cluster {

/// What one role of an endpoint asks for.
struct replica_claim {
  const config::endpoint_settings* settings = nullptr;
  /// For each worker. Memory is never shared, and cores only by those within a `floor`.
  double cores = 0;
  memory_footprint memory;
  /// Its minimum, or what its tenants have been guaranteed.
  std::uint32_t floor = 0;
  std::uint32_t wanted = 0;
  /// For each worker too.
  double gpus = 0;
  /// Of each replica.
  std::uint32_t workers = 1;
  /// Its `memory` is the least that it needs, and it is granted a share of what is left.
  bool is_sized_by_node = false;
};

struct capacity_shares {
  /// For each claim, and never below its floor.
  std::vector<std::uint32_t> granted;
  machine_resources wanted;
  machine_resources missing;
};

/// Floors come first. Then one replica at a time goes to the claim that has the smallest share,
/// beyond its floor, of the resource of which it has most.
capacity_shares share_capacity(std::span<const replica_claim> claims,
                               std::span<const node_view* const> nodes);

/// Those of `candidates`, tried in their order, that the claims can all do without.
std::vector<std::string> needless_nodes(std::span<const replica_claim> claims,
                                        std::vector<const node_view*> nodes,
                                        std::span<const node_view* const> candidates);

} // namespace troupe::cluster
