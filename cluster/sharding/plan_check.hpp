#pragma once

#include <cmath>

#include "cluster/types/shards.hpp"

namespace troupe::cluster {

/// Whether a number from outside can be counted as load.
inline bool is_load(double units) {
  return std::isfinite(units) && units >= 0;
}

/// Whether each tenant's slices cover all keys in order, and each has owners, all of them in the
/// subset. Plans come from other nodes, and one that is not sound is ignored.
bool is_sound(const shard_plan& plan);

} // namespace troupe::cluster
