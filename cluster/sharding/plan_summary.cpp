#include "cluster/sharding/plan_summary.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <string_view>

#include "cluster/sharding/key_space.hpp"

namespace troupe::cluster {
namespace {

constexpr std::size_t most_hot_slices = 10;
constexpr double hot_share_of_speed = 0.1;

std::vector<replica_id> replicas_of(const shard_plan& plan,
                                    const std::vector<std::uint32_t>& positions) {
  std::vector<replica_id> replicas;
  replicas.reserve(positions.size());
  for (const std::uint32_t position : positions) {
    replicas.push_back(plan.sites[position].location.replica);
  }
  std::ranges::sort(replicas);
  return replicas;
}

void add_to_summary(shard_summary& summary, const shard_plan& plan, const tenant_shards& shards) {
  std::set<std::string_view> racks;
  for (const std::uint32_t site : shards.subset) {
    racks.insert(plan.sites[site].rack);
    ++summary.sites[site].tenants;
  }
  summary.tenants.push_back({shards.tenant, replicas_of(plan, shards.subset), racks.size(),
                             shards.slices.size(), shards.units_per_minute});

  for (std::size_t index = 0; index < shards.slices.size(); ++index) {
    const auto& [first, owners, units_per_minute] = shards.slices[index];
    const shard_key last = last_key_of(shards.slices, index);
    const auto parts = static_cast<double>(owners.size());
    for (const std::uint32_t owner : owners) {
      site_summary& site = summary.sites[owner];
      ++site.slices;
      site.key_share +=
          share_of_keys(first, last) / parts / static_cast<double>(plan.tenants.size());
      site.units_per_minute += units_per_minute / parts;
    }
    const double speed = plan.sites[owners.front()].units_per_minute;
    if (owners.size() > 1 || (first == last && units_per_minute >= hot_share_of_speed * speed)) {
      summary.hot_slices.push_back(
          {shards.tenant, first, last, replicas_of(plan, owners), units_per_minute});
    }
  }
}

} // namespace

shard_summary summarize(const shard_plan& plan) {
  shard_summary summary{plan.domain, plan.generation};
  for (const shard_site& site : plan.sites) {
    summary.sites.push_back({site});
  }
  for (const tenant_shards& shards : plan.tenants) {
    add_to_summary(summary, plan, shards);
  }
  std::ranges::sort(summary.sites, {}, [](const site_summary& each) { return each.site.location; });
  std::ranges::stable_sort(summary.hot_slices, std::greater{}, &hot_slice::units_per_minute);
  summary.hot_slices.resize(std::min(summary.hot_slices.size(), most_hot_slices));
  return summary;
}

} // namespace troupe::cluster
