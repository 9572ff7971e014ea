#pragma once

#include <string>
#include <vector>

#include "cluster/types/shard_summary.hpp"

namespace troupe::transport::admin {

/// The body of `GET /admin/v1/shards`, as docs/sharding.md describes it.
std::string encode_shard_list(const std::vector<cluster::shard_summary>& summaries);

} // namespace troupe::transport::admin
