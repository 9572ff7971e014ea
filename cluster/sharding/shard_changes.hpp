#pragma once

#include <cstdint>

namespace troupe::cluster {

/// What a sharder has done, over all tenants.
struct shard_changes {
  std::uint32_t sites_joined = 0;
  std::uint32_t sites_left = 0;
  std::uint32_t subsets_grown = 0;
  std::uint32_t subsets_shrunk = 0;
  /// Slices that went to other owners because a subset changed.
  std::uint32_t reassigned = 0;
  /// Slices that went to other owners to even out the load, or to be merged.
  std::uint32_t moved = 0;
  /// Slices that gained owners, and that lost some.
  std::uint32_t replicated = 0;
  std::uint32_t dereplicated = 0;
  std::uint32_t split = 0;
  std::uint32_t merged = 0;
  /// The part of the load with keys that went to another owner.
  double load_moved = 0;
  /// The highest load of a replica over its speed, before the round and after.
  double peak_before = 0;
  double peak_after = 0;

  [[nodiscard]] bool has_new_owners() const {
    return reassigned + moved + replicated + dereplicated > 0;
  }
};

} // namespace troupe::cluster
