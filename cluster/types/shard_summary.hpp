#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "cluster/types/shards.hpp"

namespace troupe::cluster {

/// What one replica owns, of all tenants.
struct site_summary {
  shard_site site;
  /// Those whose subsets it is in.
  std::size_t tenants = 0;
  std::size_t slices = 0;
  /// Of all tenants' keys. The owners of a slice have equal parts of it.
  double key_share = 0;
  double units_per_minute = 0;
};

struct tenant_summary {
  std::string tenant;
  std::vector<replica_id> subset;
  std::size_t racks = 0;
  std::size_t slices = 0;
  double units_per_minute = 0;
};

struct hot_slice {
  std::string tenant;
  shard_key first{};
  shard_key last{};
  std::vector<replica_id> owners;
  double units_per_minute = 0;
};

/// A plan for a person.
struct shard_summary {
  shard_domain domain;
  std::uint64_t generation = 0;
  std::vector<site_summary> sites;
  std::vector<tenant_summary> tenants;
  /// The hottest first.
  std::vector<hot_slice> hot_slices;
};

} // namespace troupe::cluster
