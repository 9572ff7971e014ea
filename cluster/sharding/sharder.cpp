#include "cluster/sharding/sharder.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "cluster/sharding/key_space.hpp"
#include "cluster/sharding/plan_check.hpp"

namespace troupe::cluster {
namespace {

constexpr double load_half_life_minutes = 1;
/// How long a plan's loads may be out of date while no owner changes.
constexpr std::chrono::seconds plan_refresh_interval{30};

double units_in(const slice_run& slices) {
  double units = 0;
  for (const loaded_slice& slice : slices) {
    units += slice.units;
  }
  return units;
}

double peak_of(const std::vector<site_burden>& sites) {
  return sites.empty() ? 0 : std::ranges::max(sites, {}, &site_burden::utilization).utilization();
}

/// Leaves out those that are gone.
void translate_sites(std::vector<std::uint32_t>& sites, const site_positions& positions) {
  std::erase_if(sites, [&](std::uint32_t site) { return !positions[site]; });
  for (std::uint32_t& site : sites) {
    site = *positions[site];
  }
}

} // namespace

sharder::sharder(shard_domain domain) : plan_{.domain = std::move(domain)} {}

void sharder::follow(std::vector<shard_site> sites, time_point /*now*/) {
  followed_ = std::move(sites);
}

void sharder::report(const shard_load& load, time_point now) {
  known_generation_ = std::max(known_generation_, load.generation);
  if (!faded_at_ && !load.tenants.empty()) {
    faded_at_ = now;
    minutes_ = std::clamp(is_load(load.seconds) ? load.seconds : 0, 1.0, 60.0) / 60;
  }
  if (table_.size() == 0) {
    table_.assign(followed_);
  }
  for (const tenant_load& each : load.tenants) {
    if (table_.size() == 0 ||
        (tenants_.size() >= most_sharded_tenants && !tenants_.contains(each.tenant))) {
      continue;
    }
    auto found = tenants_.find(each.tenant);
    if (found == tenants_.end()) {
      found = tenants_.emplace(each.tenant, tenant_state{{each.tenant, now}}).first;
      has_other_tenants_ = true;
    }
    tenant_state& tenant = found->second;

    double units = is_load(each.keyless_units) ? each.keyless_units : 0;
    tenant.keyless_units += units;
    for (const key_load& key : each.keys) {
      units += is_load(key.units) ? key.units : 0;
    }
    tenant.subset.charge(units, now);
    tenant.subset.note_waiting(is_load(each.waiting_units) ? each.waiting_units : 0, now);
    if (tenant.members.empty()) {
      round_account no_change;
      settle(tenant, now, no_change);
    }
    for (const key_load& key : each.keys) {
      if (is_load(key.units)) {
        tenant.slices[slice_holding(tenant.slices, key.key)].charge(key);
      }
    }
  }
}

void sharder::resume(const shard_plan& plan, time_point now) {
  if (plan.generation <= plan_.generation || !is_sound(plan)) {
    return;
  }
  plan_ = plan;
  changes_ = {};
  table_.assign(plan.sites);
  minutes_ = load_half_life_minutes;
  faded_at_ = now;
  balanced_at_ = now;
  published_at_ = now;
  has_other_tenants_ = false;
  tenants_.clear();
  for (const tenant_shards& shards : plan.tenants) {
    tenant_state tenant{.subset = {shards.tenant, now}, .members = shards.subset, .slices = {}};
    tenant.subset.start_at(shards.subset.size());
    std::ranges::sort(tenant.members);
    for (const key_slice& slice : shards.slices) {
      tenant.slices.push_back({slice.first, slice.owners, slice.units_per_minute * minutes_});
    }
    tenant.keyless_units =
        std::max((shards.units_per_minute * minutes_) - units_in(tenant.slices), 0.0);
    tenants_.emplace(shards.tenant, std::move(tenant));
  }
}

void sharder::fade(time_point now) {
  if (!faded_at_) {
    return;
  }
  const double passed = std::chrono::duration<double, std::ratio<60>>(now - *faded_at_).count();
  // Past this nothing is left of the load, and a rate must not come out as 0 / 0.
  constexpr double most_half_lives = 30;
  const double factor = std::exp2(-std::min(passed / load_half_life_minutes, most_half_lives));
  faded_at_ = now;
  minutes_ = (minutes_ + passed) * factor;
  for (auto& [name, tenant] : tenants_) {
    tenant.keyless_units *= factor;
    for (loaded_slice& slice : tenant.slices) {
      slice.fade(factor);
    }
  }
}

void sharder::take_sites(round_account& account) {
  if (table_.has_same_members(followed_)) {
    table_.assign(followed_);
    return;
  }
  const std::vector<shard_site> before = table_.sites();
  table_.assign(followed_);
  const site_positions positions = table_.positions_of(before);
  const auto left = static_cast<std::uint32_t>(
      std::ranges::count_if(positions, [](const auto& position) { return !position; }));
  account.changes.sites_left = left;
  account.changes.sites_joined = static_cast<std::uint32_t>(table_.size() + left - before.size());
  if (table_.size() == 0) {
    tenants_.clear();
  }
  for (auto& [name, tenant] : tenants_) {
    translate_sites(tenant.members, positions);
    std::ranges::sort(tenant.members);
    for (loaded_slice& slice : tenant.slices) {
      translate_sites(slice.owners, positions);
    }
  }
}

void sharder::settle(tenant_state& tenant, time_point now, round_account& account) const {
  const std::size_t size_before = tenant.subset.members().size();
  if (!tenant.subset.settle(table_, 0, now)) {
    return;
  }
  std::vector<std::uint32_t> members(tenant.subset.members().begin(),
                                     tenant.subset.members().end());
  account.changes.subsets_grown += size_before > 0 && members.size() > size_before ? 1 : 0;
  account.changes.subsets_shrunk += members.size() < size_before ? 1 : 0;
  std::ranges::sort(members);
  const auto is_orphan = [](const loaded_slice& slice) { return slice.owners.empty(); };
  if (members == tenant.members && std::ranges::none_of(tenant.slices, is_orphan)) {
    return;
  }

  std::vector<bool> is_newcomer(table_.size());
  for (const std::uint32_t site : members) {
    is_newcomer[site] = !std::ranges::binary_search(tenant.members, site);
  }
  for (loaded_slice& slice : tenant.slices) {
    std::erase_if(slice.owners, [&](std::uint32_t site) { return !tenant.subset.contains(site); });
  }
  reassign_by_ring(tenant.slices, table_.ring(members), is_newcomer, account);
  tenant.members = std::move(members);
}

std::vector<site_burden> sharder::burdens() const {
  std::vector<site_burden> sites;
  sites.reserve(table_.size());
  for (std::uint32_t site = 0; site < table_.size(); ++site) {
    sites.push_back({.capacity = table_.speed(site) * minutes_});
  }
  for (const auto& [name, tenant] : tenants_) {
    lay_on(sites, tenant.slices);
  }
  return sites;
}

double sharder::units_with_keys() const {
  double units = 0;
  for (const auto& [name, tenant] : tenants_) {
    units += units_in(tenant.slices);
  }
  return units;
}

void sharder::balance(round_account& account) {
  // Below this a key may be the busiest there is, and still trouble nobody.
  constexpr double least_utilization = 0.5;
  constexpr double slices_in_fair_load = 10;
  constexpr std::size_t least_slices_per_site = 16;
  constexpr std::size_t most_slices_per_site = 64;

  std::vector<site_burden> sites = burdens();
  double capacity = 0;
  for (const site_burden& site : sites) {
    capacity += site.capacity;
  }
  const double utilization = std::max(units_with_keys() / capacity, least_utilization);

  for (auto& [name, tenant] : tenants_) {
    const std::size_t size = tenant.members.size();
    double own_capacity = 0;
    for (const std::uint32_t site : tenant.members) {
      own_capacity += sites[site].capacity;
    }
    const double fair_units =
        std::max(utilization * own_capacity, units_in(tenant.slices)) / static_cast<double>(size);
    const slice_limits limits{.units = fair_units / slices_in_fair_load,
                              .share = 1 / static_cast<double>(least_slices_per_site * size),
                              .count = most_slices_per_site * size};

    account.keys_left_to_move = most_keys_moved;
    lay_on(sites, tenant.slices, -1);
    split_slices(tenant.slices, limits, account);
    merge_slices(tenant.slices, limits, account);
    lay_on(sites, tenant.slices);
    replicate_slices(tenant.slices, tenant.members, fair_units, sites, account);
    move_slices(tenant.slices, tenant.members, sites, account);
  }
}

bool sharder::has_load_to_show() const {
  constexpr double least_units_per_minute = 0.01;

  const auto is_planned_busy = [&](const tenant_shards& shards) {
    return shards.units_per_minute > least_units_per_minute;
  };
  const auto is_busy = [&](const auto& entry) {
    const double units = entry.second.keyless_units + units_in(entry.second.slices);
    return units > least_units_per_minute * minutes_;
  };
  return std::ranges::any_of(plan_.tenants, is_planned_busy) ||
         std::ranges::any_of(tenants_, is_busy);
}

void sharder::publish(time_point now) {
  plan_.generation = std::max(plan_.generation, known_generation_) + 1;
  plan_.sites = table_.sites();
  plan_.tenants.resize(tenants_.size());
  auto shards = plan_.tenants.begin();
  for (const auto& [name, tenant] : tenants_) {
    shards->tenant = name;
    shards->subset.assign(tenant.subset.members().begin(), tenant.subset.members().end());
    shards->units_per_minute = (tenant.keyless_units + units_in(tenant.slices)) / minutes_;
    // In place, which spares an allocation for each slice.
    shards->slices.resize(tenant.slices.size());
    for (std::size_t index = 0; index < tenant.slices.size(); ++index) {
      shards->slices[index].first = tenant.slices[index].first;
      shards->slices[index].owners = tenant.slices[index].owners;
      shards->slices[index].units_per_minute = tenant.slices[index].units / minutes_;
    }
    ++shards;
  }
  published_at_ = now;
  has_other_tenants_ = false;
}

bool sharder::tick(time_point now) {
  const bool is_first = plan_.generation == 0 && !followed_.empty();
  const bool has_new_sites = is_first || !table_.has_same_members(followed_);
  const bool has_first_load = plan_.tenants.empty() && !tenants_.empty();
  const bool is_round_due = !has_first_load && !is_first && now - balanced_at_ >= round_interval;
  const bool is_outranked = known_generation_ > plan_.generation;
  if (!has_new_sites && !is_round_due && !is_outranked && !has_first_load) {
    return false;
  }

  round_account account;
  fade(now);
  const std::size_t forgotten = std::erase_if(tenants_, [&](const auto& entry) {
    return now - entry.second.subset.last_used() > idle_tenant_life;
  });
  account.changes.peak_before = tenants_.empty() ? 0 : peak_of(burdens());
  take_sites(account);
  for (auto& [name, tenant] : tenants_) {
    settle(tenant, now, account);
  }
  if (is_round_due || is_first || has_first_load) {
    balanced_at_ = now;
  }
  if (is_round_due && !tenants_.empty()) {
    balance(account);
  }

  const shard_changes& done = account.changes;
  const bool is_news = has_new_sites || is_outranked || has_other_tenants_ || forgotten > 0 ||
                       done.has_new_owners() || done.subsets_grown + done.subsets_shrunk > 0;
  if (!is_news && (now - published_at_ < plan_refresh_interval || !has_load_to_show())) {
    return false;
  }
  changes_ = done;
  if (const double units = units_with_keys(); units > 0) {
    changes_.load_moved = std::min(account.units_moved / units, 1.0);
    changes_.peak_after = peak_of(burdens());
  }
  publish(now);
  return true;
}

} // namespace troupe::cluster
