#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cluster/sharding/slice_shaping.hpp"

// Who owns one tenant's slices, given what all tenants put on each replica.

namespace troupe::cluster {

/// In the fading units that slices count.
struct site_burden {
  /// What it could have done in the same time.
  double capacity = 0;
  double units = 0;
  double variance = 0;

  [[nodiscard]] double utilization() const { return units / capacity; }
};

/// Adds the slices' loads to their owners, or with a `sign` of -1 takes them off.
void lay_on(std::span<site_burden> sites, std::span<const loaded_slice> slices, double sign = 1);

/// Adds the coldest replicas to the owners of a slice until each has at most half of `fair_units`
/// from it, and drops the hottest while the others would have under a quarter.
void replicate_slices(slice_run& slices, std::span<const std::uint32_t> subset, double fair_units,
                      std::span<site_burden> sites, round_account& account);

/// Moves the hottest replica's best slice to the coldest, for as long as that lowers the cost.
/// With Dicer's cost of a utilization u, for a band [lo, hi] around the subset's mean:
///
///     16 (u / hi)² (u − hi) above it,  4 (1 + (lo − u) / lo)² (lo − u) below it,
///
/// each times the replica's capacity, plus a quarter of the load moved. The band is ±10%, or twice
/// the standard error of a replica's load if that is more: requests are few and large, and a move
/// that follows chance loses caches for nothing.
void move_slices(slice_run& slices, std::span<const std::uint32_t> subset,
                 std::span<site_burden> sites, round_account& account);

} // namespace troupe::cluster
