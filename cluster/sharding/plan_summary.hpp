#pragma once

#include "cluster/types/shard_summary.hpp"

namespace troupe::cluster {

/// Its hot slices are the ten hottest of those that have several owners, or are a single key with a
/// tenth of its owner's speed. The plan must be sound.
shard_summary summarize(const shard_plan& plan);

} // namespace troupe::cluster
