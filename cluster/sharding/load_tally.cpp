#include "cluster/sharding/load_tally.hpp"

#include <algorithm>

#include "cluster/sharding/key_space.hpp"
#include "cluster/sharding/tenant_subset.hpp"

namespace troupe::cluster {

load_tally::account* load_tally::account_of(const std::string& tenant) {
  if (accounts_.size() >= most_sharded_tenants && !accounts_.contains(tenant)) {
    return nullptr;
  }
  return &accounts_[tenant];
}

key_load& load_tally::cell_of(account& tenant, shard_key key) {
  constexpr std::uint32_t fine_cells = 1U << 24U;

  const auto fine = static_cast<std::uint32_t>(bits_of(key) >> 40U);
  if (const auto found = tenant.cells.find(fine); found != tenant.cells.end()) {
    return found->second;
  }
  const bool has_room = fine_cells_ < most_fine_cells;
  fine_cells_ += has_room ? 1 : 0;
  const std::uint32_t place = has_room ? fine : fine_cells + (fine / (fine_cells / coarse_cells));
  return tenant.cells.try_emplace(place, key_load{.requests = 0}).first->second;
}

void load_tally::charge(const std::string& tenant, std::optional<shard_key> key, double units) {
  account* const own = account_of(tenant);
  if (own == nullptr) {
    return;
  }
  if (!key) {
    own->keyless_units += units;
    return;
  }
  key_load& cell = cell_of(*own, *key);
  cell.units += units;
  ++cell.requests;
  const double draw = static_cast<double>(scramble(++draws_)) * 0x1p-64;
  if (draw * cell.units <= units) {
    cell.key = *key;
  }
}

void load_tally::note_waiting(const std::string& tenant, double units) {
  if (account* const own = account_of(tenant)) {
    own->waiting_units = std::max(own->waiting_units, units);
  }
}

std::vector<tenant_load> load_tally::take() {
  std::vector<tenant_load> loads;
  for (const auto& [tenant, own] : accounts_) {
    tenant_load& load = loads.emplace_back(tenant_load{
        .tenant = tenant, .keyless_units = own.keyless_units, .waiting_units = own.waiting_units});
    for (const auto& [place, cell] : own.cells) {
      load.keys.push_back(cell);
    }
    std::ranges::sort(load.keys, {}, &key_load::key);
  }
  std::ranges::sort(loads, {}, &tenant_load::tenant);
  accounts_.clear();
  fine_cells_ = 0;
  return loads;
}

} // namespace troupe::cluster
