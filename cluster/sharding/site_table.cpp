#include "cluster/sharding/site_table.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <numeric>
#include <string>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "cluster/sharding/key_space.hpp"
#include "cluster/types/model_units.hpp"

namespace troupe::cluster {
namespace {

constexpr std::size_t ring_points_per_site = 32;

std::uint64_t hash_name(std::string_view name, std::uint64_t seed = 0) {
  return XXH64(name.data(), name.size(), seed);
}

struct ranked_site {
  std::uint32_t turn = 0;
  /// Lower is better.
  std::uint64_t score = 0;
  std::uint32_t site = 0;

  auto operator<=>(const ranked_site&) const = default;
};

} // namespace

bool site_table::has_same_members(std::span<const shard_site> sites) const {
  return std::ranges::equal(sites, sites_, [](const shard_site& one, const shard_site& other) {
    return one.location == other.location && one.rack == other.rack;
  });
}

void site_table::assign(std::vector<shard_site> sites) {
  for (shard_site& site : sites) {
    if (!std::isfinite(site.units_per_minute) || site.units_per_minute <= 0) {
      site.units_per_minute = reference_units_per_minute;
    }
  }
  if (sites == sites_) {
    return;
  }
  const bool is_same = has_same_members(sites);
  sites_ = std::move(sites);
  ++speed_version_;
  if (!is_same) {
    ++member_version_;
    index_members();
  }
}

void site_table::index_members() {
  name_hashes_.clear();
  std::map<std::string_view, std::vector<std::uint32_t>> by_rack;
  for (std::uint32_t site = 0; site < sites_.size(); ++site) {
    const replica_location& location = sites_[site].location;
    name_hashes_.push_back(hash_name(to_string(location.replica), hash_name(location.node)));
    by_rack[sites_[site].rack].push_back(site);
  }
  racks_.clear();
  for (auto& [name, members] : by_rack) {
    racks_.push_back(std::move(members));
  }
  std::vector<std::uint32_t> all(sites_.size());
  std::iota(all.begin(), all.end(), 0);
  points_ = sorted_points(all);
}

site_positions site_table::positions_of(std::span<const shard_site> others) const {
  std::map<replica_location, std::uint32_t> own;
  for (std::uint32_t site = 0; site < sites_.size(); ++site) {
    own.emplace(sites_[site].location, site);
  }
  site_positions positions;
  for (const shard_site& other : others) {
    const auto found = own.find(other.location);
    positions.push_back(found != own.end() ? std::optional(found->second) : std::nullopt);
  }
  return positions;
}

std::size_t site_table::turns_for(std::size_t count) const {
  std::size_t turns = 0;
  for (std::size_t taken = 0; taken < count; ++turns) {
    taken += std::ranges::count_if(racks_, [&](const auto& rack) { return rack.size() > turns; });
  }
  return turns;
}

std::vector<std::uint32_t> site_table::ranking(std::string_view tenant, std::size_t count) const {
  count = std::min(count, sites_.size());
  const std::uint64_t tenant_hash = hash_name(tenant);
  const std::size_t turns = turns_for(count);

  std::vector<ranked_site> leaders;
  std::vector<ranked_site> rivals;
  for (const std::vector<std::uint32_t>& rack : racks_) {
    rivals.clear();
    for (const std::uint32_t site : rack) {
      rivals.push_back({.score = scramble(name_hashes_[site] ^ tenant_hash), .site = site});
    }
    const std::size_t taken = std::min(turns, rivals.size());
    std::ranges::partial_sort(rivals, rivals.begin() + static_cast<std::ptrdiff_t>(taken));
    for (std::uint32_t turn = 0; turn < taken; ++turn) {
      leaders.push_back({turn, rivals[turn].score, rivals[turn].site});
    }
  }
  std::ranges::partial_sort(leaders, leaders.begin() + static_cast<std::ptrdiff_t>(count));

  std::vector<std::uint32_t> order(count);
  std::ranges::transform(std::span(leaders).first(count), order.begin(), &ranked_site::site);
  return order;
}

key_ring site_table::sorted_points(std::span<const std::uint32_t> subset) const {
  key_ring points;
  points.reserve((subset.size() * ring_points_per_site) + 1);
  for (const std::uint32_t site : subset) {
    for (std::uint64_t point = 1; point <= ring_points_per_site; ++point) {
      points.push_back({shard_key{scramble(name_hashes_[site] + scramble(point))}, site});
    }
  }
  std::ranges::sort(points, {}, &ring_arc::first);
  const auto repeats = std::ranges::unique(points, {}, &ring_arc::first);
  points.erase(repeats.begin(), repeats.end());
  return points;
}

key_ring site_table::ring(std::span<const std::uint32_t> subset) const {
  // Sorting a point takes about as long as passing over this many.
  constexpr std::size_t sorting_cost = 32;

  key_ring arcs;
  if (subset.size() * sorting_cost < sites_.size()) {
    arcs = sorted_points(subset);
  } else {
    std::vector<bool> is_member(sites_.size());
    for (const std::uint32_t site : subset) {
      is_member[site] = true;
    }
    std::ranges::copy_if(points_, std::back_inserter(arcs),
                         [&](const ring_arc& point) { return is_member[point.site]; });
  }
  // The last arc wraps around.
  if (!arcs.empty() && arcs.front().first != shard_key{}) {
    arcs.insert(arcs.begin(), {shard_key{}, arcs.back().site});
  }
  return arcs;
}

} // namespace troupe::cluster
