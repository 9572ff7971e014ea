#pragma once

#include <map>
#include <vector>

#include "cluster/types/cluster_view.hpp"
#include "cluster/types/shards.hpp"

namespace troupe::cluster {

using sites_by_domain = std::map<shard_domain, std::vector<shard_site>>;

/// The ready replicas of live nodes, but for prefill replicas. No domain is empty.
sites_by_domain shard_sites(const cluster_view& view);

} // namespace troupe::cluster
