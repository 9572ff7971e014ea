#include "cluster/sharding/shard_map.hpp"

#include <algorithm>

#include "cluster/sharding/key_space.hpp"
#include "cluster/sharding/plan_check.hpp"

namespace troupe::cluster {

void shard_map::follow(std::vector<shard_site> sites) {
  const std::uint64_t before = table_.member_version();
  table_.assign(std::move(sites));
  if (table_.member_version() != before) {
    positions_ = table_.positions_of(plan_.sites);
  }
}

void shard_map::adopt(shard_plan plan) {
  if (!is_sound(plan)) {
    return;
  }
  plan_ = std::move(plan);
  positions_ = table_.positions_of(plan_.sites);
  planned_.clear();
  for (std::size_t index = 0; index < plan_.tenants.size(); ++index) {
    planned_.emplace(plan_.tenants[index].tenant, index);
  }
}

shard_map::tenant_state& shard_map::state_of(const std::string& tenant, time_point now) {
  if (const auto found = tenants_.find(tenant); found != tenants_.end()) {
    return found->second;
  }
  if (tenants_.size() >= most_sharded_tenants) {
    tenants_.erase(std::ranges::min_element(
        tenants_, {}, [](const auto& entry) { return entry.second.subset.last_used(); }));
  }
  return tenants_.emplace(tenant, tenant_state{{tenant, now}}).first->second;
}

shard_reach shard_map::find(const std::string& tenant, std::optional<shard_key> key,
                            double waiting_units, time_point now) {
  const auto planned = planned_.find(tenant);
  const tenant_shards* shards =
      planned != planned_.end() ? &plan_.tenants[planned->second] : nullptr;

  auto& [subset, ring] = state_of(tenant, now);
  if (is_load(waiting_units) && waiting_units > 0) {
    subset.note_waiting(waiting_units, now);
    tally_.note_waiting(tenant, waiting_units);
  }
  if (subset.settle(table_, shards != nullptr ? shards->subset.size() : 0, now)) {
    ring.clear();
  }
  if (!key || subset.members().empty()) {
    return {subset.members()};
  }

  owners_.clear();
  if (shards != nullptr) {
    for (const std::uint32_t owner : shards->slices[slice_holding(shards->slices, *key)].owners) {
      if (const std::optional<std::uint32_t> site = positions_[owner];
          site && subset.contains(*site)) {
        owners_.push_back(*site);
      }
    }
  }
  if (owners_.empty()) {
    if (ring.empty()) {
      ring = table_.ring(subset.members());
    }
    owners_.push_back(ring[slice_holding(ring, *key)].site);
  }
  return {subset.members(), owners_};
}

void shard_map::charge(const std::string& tenant, std::optional<shard_key> key, double units,
                       time_point now) {
  if (!is_load(units)) {
    return;
  }
  tallied_since_ = tallied_since_.value_or(now);
  state_of(tenant, now).subset.charge(units, now);
  tally_.charge(tenant, key, units);
}

shard_load shard_map::take_load(time_point now) {
  std::erase_if(tenants_, [&](const auto& entry) {
    return now - entry.second.subset.last_used() > idle_tenant_life;
  });
  const std::chrono::duration<double> covered = now - tallied_since_.value_or(now);
  tallied_since_ = now;
  return {domain_, plan_.generation, covered.count(), tally_.take()};
}

} // namespace troupe::cluster
