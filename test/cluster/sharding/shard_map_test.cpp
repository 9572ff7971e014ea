#include "cluster/sharding/shard_map.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include <catch2/catch.hpp>

#include "test/cluster/sharding/shard_fixtures.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

/// A router's map, which answers in replica numbers.
class map_holder {
public:
  shard_map map{chat_domain};
  std::vector<shard_site> sites;
  time_point now;

  explicit map_holder(std::vector<shard_site> first) { follow(std::move(first)); }

  void follow(std::vector<shard_site> next) {
    sites = std::move(next);
    map.follow(sites);
  }

  std::set<std::uint32_t> subset(const std::string& tenant, double waiting_units = 0) {
    return replicas_at(map.find(tenant, std::nullopt, waiting_units, now).subset, sites);
  }

  std::set<std::uint32_t> owners(const std::string& tenant, shard_key key) {
    return replicas_at(map.find(tenant, key, 0, now).owners, sites);
  }

  /// Returns the subset's size at the end.
  std::size_t load(const std::string& tenant, double units_per_minute, std::chrono::seconds time) {
    for (const time_point end = now + time; now < end; now += 1s) {
      map.charge(tenant, std::nullopt, units_per_minute / 60, now);
      (void)map.find(tenant, std::nullopt, 0, now);
    }
    return subset(tenant).size();
  }
};

/// The waiting work that takes this many of the usual replicas to clear in 2 s.
double backlog_for(double replicas) {
  return (replicas - 0.5) * 100 / 30;
}

TEST_CASE("a quiet tenant has two replicas, and clients that are no tenant have all") {
  map_holder router(some_sites(10));
  CHECK(router.subset("search").size() == 2);
  CHECK(router.subset("").size() == 10);
  CHECK(router.map.find("search", std::nullopt, 0, router.now).owners.empty());

  router.follow(some_sites(1));
  CHECK(router.owners("search", key_number(1)) == std::set{0U});
  router.follow({});
  CHECK(router.subset("search").empty());
  CHECK(router.owners("", key_number(1)).empty());
}

TEST_CASE("a subset has room for twice the load, and shrinks slowly") {
  map_holder router(some_sites(40));
  CHECK(router.load("search", 560, 120s) == 12);
  CHECK(router.subset("other").size() == 2);

  std::vector<std::size_t> sizes(9);
  for (std::size_t& size : sizes) {
    size = router.load("search", 10, 60s);
  }
  CHECK(sizes == std::vector<std::size_t>{12, 9, 7, 6, 5, 4, 3, 2, 2});
}

TEST_CASE("a subset grows at once when work piles up, and keeps its members") {
  map_holder router(some_sites(40));
  const std::set<std::uint32_t> small = router.subset("search");
  const std::set<std::uint32_t> large = router.subset("search", backlog_for(9));
  CHECK(large.size() == 9);
  CHECK(std::ranges::includes(large, small));
  CHECK(router.subset("search") == large);
  CHECK(router.subset("search", 1e300).size() == 40);
}

TEST_CASE("slower replicas make for a larger subset") {
  map_holder router(some_sites(40));
  REQUIRE(router.subset("search", backlog_for(4)).size() == 4);
  std::vector<shard_site> slower = router.sites;
  for (shard_site& site : slower) {
    site.units_per_minute = 40;
  }
  router.follow(slower);
  CHECK(router.subset("search").size() == 9);
}

TEST_CASE("subsets take racks in turn, and use all replicas alike") {
  map_holder router(some_sites(24, 4));
  std::map<std::uint32_t, int> tenants_on;
  for (int number = 0; number < 400; ++number) {
    const std::size_t size = 2 + (number % 9);
    std::vector<int> in_rack(4);
    for (const std::uint32_t replica :
         router.subset("t" + std::to_string(number), backlog_for(static_cast<double>(size)))) {
      ++in_rack[replica % 4];
      ++tenants_on[replica];
    }
    REQUIRE(std::ranges::max(in_rack) - std::ranges::min(in_rack) <= 1);
  }
  REQUIRE(tenants_on.size() == 24);
  for (const auto& [replica, tenants] : tenants_on) {
    CHECK(tenants == Approx(100).margin(35));
  }
}

TEST_CASE("routers agree whatever the order of their sites, and a lost site changes little") {
  const std::uint32_t seed = GENERATE(range(0U, 8U));
  std::mt19937 random(seed);
  const std::vector<shard_site> sites = some_sites(seed % 2 == 0 ? 12 : 200, 1 + (seed % 3));
  std::vector<shard_site> shuffled = sites;
  std::ranges::shuffle(shuffled, random);
  map_holder one(sites);
  map_holder other(shuffled);

  const std::string tenant = "t" + std::to_string(seed);
  const std::set<std::uint32_t> before = one.subset(tenant, backlog_for(5));
  REQUIRE(other.subset(tenant, backlog_for(5)) == before);
  for (int key = 0; key < 100; ++key) {
    REQUIRE(one.owners(tenant, key_number(key)) == other.owners(tenant, key_number(key)));
  }

  const std::uint32_t lost = *before.begin();
  std::erase_if(shuffled, [&](const shard_site& s) { return s.location.replica.index == lost; });
  other.follow(shuffled);
  std::set<std::uint32_t> newcomers = other.subset(tenant);
  std::erase_if(newcomers, [&](std::uint32_t replica) { return before.contains(replica); });
  REQUIRE(newcomers.size() == 1);
  for (int key = 0; key < 100; ++key) {
    const std::set<std::uint32_t> was = one.owners(tenant, key_number(key));
    const std::set<std::uint32_t> is = other.owners(tenant, key_number(key));
    REQUIRE((is == was || was.contains(lost) || is == newcomers));
  }
}

TEST_CASE("a plan's owners count as long as they are there") {
  map_holder router(some_sites(4));
  map_holder unplanned(some_sites(4));
  const shard_key middle{1ULL << 63U};
  shard_plan plan{chat_domain, 7, some_sites(4)};
  std::ranges::reverse(plan.sites);
  plan.tenants = {{"", {0, 1, 2, 3}, {{shard_key{}, {0}}, {middle, {1, 3}}}},
                  {"search", {0, 1, 2}, {{shard_key{}, {0}}}}};
  router.map.adopt(plan);
  CHECK(router.owners("", shard_key{bits_of(middle) - 1}) == std::set{3U});
  CHECK(router.owners("", middle) == std::set{0U, 2U});
  CHECK(router.owners("", highest_key) == std::set{0U, 2U});
  CHECK(router.subset("search").size() == 3);
  CHECK(router.owners("new", middle) == unplanned.owners("new", middle));
  CHECK(router.map.take_load(router.now).generation == 7);

  router.follow(some_sites(2));
  unplanned.follow(some_sites(2));
  CHECK(router.owners("", middle) == std::set{0U});
  for (std::uint64_t key = 0; key < 50; ++key) {
    const shard_key low{bits_of(key_number(key)) / 2};
    REQUIRE(router.owners("", low) == unplanned.owners("", low));
  }
}

TEST_CASE("a plan that is not sound is ignored") {
  const tenant_shards flawed = GENERATE(
      tenant_shards{"", {0, 1}, {}}, tenant_shards{"", {0, 2}, {{shard_key{}, {0}}}},
      tenant_shards{"", {0, 0}, {{shard_key{}, {0}}}}, tenant_shards{"", {0}, {{shard_key{}, {1}}}},
      tenant_shards{"", {0}, {{shard_key{}, {}}}}, tenant_shards{"", {0}, {{shard_key{1}, {0}}}},
      tenant_shards{"", {0}, {{shard_key{}, {0}}, {shard_key{}, {0}}}},
      tenant_shards{"", {0}, {{shard_key{}, {0}, NAN}}});
  map_holder router(some_sites(2));
  router.map.adopt({chat_domain, 3, some_sites(2), {flawed}});
  CHECK(router.map.take_load(router.now).generation == 0);
  CHECK(router.owners("", key_number(1)).size() == 1);
}

TEST_CASE("a report has what was charged since the last") {
  map_holder router(some_sites(2));
  (void)router.map.take_load(router.now);
  router.map.charge("search", key_number(1), 2, router.now);
  router.map.charge("search", key_number(1), 3, router.now);
  router.map.charge("search", key_number(2), NAN, router.now);
  router.map.charge("", std::nullopt, 4, router.now);
  (void)router.subset("search", 9);
  CHECK(router.map.take_load(router.now + 2s) ==
        shard_load{chat_domain, 0, 2, {{"", 4}, {"search", 0, {{key_number(1), 5, 2}}, 9}}});
  CHECK(router.map.take_load(router.now + 5s) == shard_load{chat_domain, 0, 3});
}

TEST_CASE("a report of very many keys is bounded, and still shows a hot key that came late") {
  map_holder router(some_sites(2));
  const shard_key hot = key_number(1'000'000);
  for (int key = 0; key < 30'000; ++key) {
    router.map.charge("", key_number(key), 1, router.now);
    if (key >= 20'000) {
      router.map.charge("", hot, 5, router.now);
    }
  }
  const std::vector<key_load> keys = router.map.take_load(router.now).tenants.at(0).keys;
  CHECK(keys.size() <= load_tally::most_fine_cells + load_tally::coarse_cells);
  double total = 0;
  for (const key_load& each : keys) {
    total += each.units;
  }
  CHECK(total == 80'000);
  const key_load heaviest = std::ranges::max(keys, {}, &key_load::units);
  CHECK(heaviest.key == hot);
  CHECK(heaviest.units == Approx(50'000).epsilon(0.05));
}

} // namespace
} // namespace troupe::cluster
