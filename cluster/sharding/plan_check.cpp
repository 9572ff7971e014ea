#include "cluster/sharding/plan_check.hpp"

#include <algorithm>
#include <functional>

namespace troupe::cluster {
namespace {

bool are_sound_shards(const tenant_shards& shards, std::size_t sites) {
  std::vector<bool> is_member(sites);
  for (const std::uint32_t site : shards.subset) {
    if (site >= sites || is_member[site]) {
      return false;
    }
    is_member[site] = true;
  }
  const auto is_in_subset = [&](std::uint32_t site) { return site < sites && is_member[site]; };
  const auto is_owned = [&](const key_slice& slice) {
    return !slice.owners.empty() && slice.owners.size() <= shards.subset.size() &&
           std::ranges::all_of(slice.owners, is_in_subset) && is_load(slice.units_per_minute);
  };
  const std::vector<key_slice>& slices = shards.slices;
  return is_load(shards.units_per_minute) && !slices.empty() &&
         slices.front().first == shard_key{} && std::ranges::all_of(slices, is_owned) &&
         std::ranges::adjacent_find(slices, std::greater_equal{}, &key_slice::first) ==
             slices.end();
}

} // namespace

bool is_sound(const shard_plan& plan) {
  return std::ranges::all_of(plan.tenants, [&](const tenant_shards& shards) {
    return are_sound_shards(shards, plan.sites.size());
  });
}

} // namespace troupe::cluster
