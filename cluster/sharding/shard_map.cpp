#include "cluster/sharding/shard_map.hpp"

#include <algorithm>
#include <utility>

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
  for (auto& [tenant, state] : tenants_) {
    look_up_in_plan(tenant, state);
  }
}

void shard_map::look_up_in_plan(const std::string& tenant, tenant_state& state) const {
  state.replicated.clear();
  const auto found = planned_.find(tenant);
  state.planned = found != planned_.end() ? std::optional(found->second) : std::nullopt;
  state.plan_index =
      state.planned ? slice_index(plan_.tenants[*state.planned].slices) : slice_index();
}

shard_map::tenant_state& shard_map::state_of(const std::string& tenant, time_point now) {
  if (const auto found = tenants_.find(tenant); found != tenants_.end()) {
    return found->second;
  }
  if (tenants_.size() >= most_sharded_tenants) {
    tenants_.erase(std::ranges::min_element(
        tenants_, {}, [](const auto& entry) { return entry.second.subset.last_used(); }));
  }
  tenant_state& state = tenants_.emplace(tenant, tenant_state{{tenant, now}}).first->second;
  look_up_in_plan(tenant, state);
  return state;
}

std::span<const std::uint32_t> shard_map::planned_owners(tenant_state& state, shard_key key) {
  if (!state.planned) {
    return {};
  }
  const key_slice& slice = state.plan_index.find(plan_.tenants[*state.planned].slices, key);
  owners_.clear();
  std::vector<std::uint32_t>& owners =
      slice.owners.size() > 1 ? state.replicated[slice.first] : owners_;
  if (owners.empty()) {
    for (const std::uint32_t owner : slice.owners) {
      const std::optional<std::uint32_t> site = positions_[owner];
      if (site && state.subset.contains(*site)) {
        owners.push_back(*site);
      }
    }
    std::ranges::sort(owners);
  }
  return owners;
}

shard_reach shard_map::find(const std::string& tenant, std::optional<shard_key> key,
                            double waiting_units, time_point now) {
  tenant_state& state = state_of(tenant, now);
  tenant_subset& subset = state.subset;
  if (is_load(waiting_units) && waiting_units > 0) {
    subset.note_waiting(waiting_units, now);
    state.waiting_units = std::max(state.waiting_units, waiting_units);
  }
  const std::size_t planned_size = state.planned ? plan_.tenants[*state.planned].subset.size() : 0;
  if (subset.settle(table_, planned_size, now)) {
    state.ring.clear();
    state.replicated.clear();
  }
  if (!key || subset.members().empty()) {
    return {subset.members()};
  }

  if (const std::span<const std::uint32_t> owners = planned_owners(state, *key); !owners.empty()) {
    return {subset.members(), owners};
  }
  if (state.ring.empty()) {
    state.ring = table_.ring(subset.members());
    state.ring_index = slice_index(state.ring);
  }
  return {subset.members(), {&state.ring_index.find(state.ring, *key).site, 1}};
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
  for (auto& [tenant, state] : tenants_) {
    if (state.waiting_units > 0) {
      tally_.note_waiting(tenant, std::exchange(state.waiting_units, 0));
    }
  }
  const std::chrono::duration<double> covered = now - tallied_since_.value_or(now);
  tallied_since_ = now;
  return {domain_, plan_.generation, covered.count(), tally_.take()};
}

} // namespace troupe::cluster
