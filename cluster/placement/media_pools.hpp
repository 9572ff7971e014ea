#pragma once

#include <vector>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// Gives each endpoint that takes pictures a pool with the same revisions and rollout, and removes
/// any other pool. Returns whether that has changed anything.
bool derive_media_pools(desired_state& state, const cluster_view& view);

/// Whether its replicas are to wait for that, so that they leave room for the pool's.
bool awaits_media_pool(const endpoint_record& endpoint, const cluster_view& view);

/// Removes them from the state, and returns them.
std::vector<endpoint_record> take_media_pools(desired_state& state);
/// Puts back those whose owners are still there.
void return_media_pools(std::vector<endpoint_record> pools, desired_state& state);

} // namespace troupe::cluster
