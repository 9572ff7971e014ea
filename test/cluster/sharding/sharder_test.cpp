#include "cluster/sharding/sharder.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include <catch2/catch.hpp>

#include "cluster/sharding/plan_check.hpp"
#include "cluster/sharding/shard_map.hpp"
#include "test/cluster/sharding/shard_fixtures.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

/// Units a minute, by key number.
using key_demand = std::vector<double>;

key_demand zipf_demand(std::size_t keys, double exponent, double units_per_minute) {
  key_demand demand(keys);
  for (std::size_t key = 0; key < keys; ++key) {
    demand[key] = std::pow(static_cast<double>(key + 1), -exponent);
  }
  const double scale = units_per_minute / std::accumulate(demand.begin(), demand.end(), 0.0);
  for (double& each : demand) {
    each *= scale;
  }
  return demand;
}

/// A sharder and a router that reports to it, under seeded requests.
class sharded_domain {
public:
  sharder leader{chat_domain};
  shard_map router{chat_domain};
  std::vector<shard_site> sites;
  std::map<std::string, key_demand> demand;
  /// Of one request.
  double units = 0.2;
  time_point now;
  /// Of each plan that has been made.
  std::vector<shard_changes> rounds;

  explicit sharded_domain(std::vector<shard_site> first, std::uint32_t seed = 0)
      : random_(seed), first_key_(std::uint64_t{seed} << 32U) {
    follow(std::move(first));
  }

  void follow(std::vector<shard_site> next) {
    sites = std::move(next);
    leader.follow(sites, now);
    router.follow(sites);
  }

  void run(std::chrono::seconds time) {
    std::map<std::string, std::discrete_distribution<std::uint64_t>> keys;
    std::map<std::string, std::poisson_distribution<int>> counts;
    for (const auto& [tenant, rates] : demand) {
      keys.try_emplace(tenant, rates.begin(), rates.end());
      counts.try_emplace(tenant, std::accumulate(rates.begin(), rates.end(), 0.0) / 30 / units);
    }
    for (const time_point end = now + time; now < end;) {
      for (auto& [tenant, count] : counts) {
        for (int left = count(random_); left > 0; --left) {
          router.charge(tenant, key(keys[tenant](random_)), units, now);
        }
      }
      now += 2s;
      leader.report(router.take_load(now), now);
      tick();
    }
  }

  bool tick() {
    if (!leader.tick(now)) {
      return false;
    }
    REQUIRE(is_sound(leader.plan()));
    router.adopt(leader.plan());
    rounds.push_back(leader.changes());
    return true;
  }

  [[nodiscard]] shard_key key(std::uint64_t number) const {
    return key_number(first_key_ + number);
  }

  std::set<std::uint32_t> owners(const std::string& tenant, std::uint64_t number) {
    return replicas_at(router.find(tenant, key(number), 0, now).owners, sites);
  }

  std::vector<std::set<std::uint32_t>> all_owners(const std::string& tenant) {
    std::vector<std::set<std::uint32_t>> all(1000);
    for (std::uint64_t number = 0; number < all.size(); ++number) {
      all[number] = owners(tenant, number);
    }
    return all;
  }

  /// The highest utilization over the mean, by the true demand.
  double imbalance() {
    std::vector<double> loads(sites.size());
    for (const auto& [tenant, rates] : demand) {
      for (std::size_t number = 0; number < rates.size(); ++number) {
        const std::span<const std::uint32_t> own = router.find(tenant, key(number), 0, now).owners;
        for (const std::uint32_t site : own) {
          loads[site] += rates[number] / static_cast<double>(own.size());
        }
      }
    }
    double highest = 0;
    double speed = 0;
    for (std::size_t site = 0; site < sites.size(); ++site) {
      highest = std::max(highest, loads[site] / sites[site].units_per_minute);
      speed += sites[site].units_per_minute;
    }
    return highest * speed / std::accumulate(loads.begin(), loads.end(), 0.0);
  }

private:
  std::mt19937_64 random_;
  std::uint64_t first_key_;
};

/// The part of all keys that have other owners.
double keys_changed(const tenant_shards& before, const tenant_shards& after) {
  std::set<shard_key> cuts;
  for (const tenant_shards* shards : {&before, &after}) {
    for (const key_slice& slice : shards->slices) {
      cuts.insert(slice.first);
    }
  }
  std::vector<key_slice> pieces;
  pieces.reserve(cuts.size());
  for (const shard_key cut : cuts) {
    pieces.push_back({cut});
  }
  double changed = 0;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    const shard_key key = pieces[index].first;
    if (before.slices[slice_holding(before.slices, key)].owners !=
        after.slices[slice_holding(after.slices, key)].owners) {
      changed += share_of_slice(pieces, index);
    }
  }
  return changed;
}

TEST_CASE("the first plan agrees with the hashing that routers use without one") {
  sharded_domain domain(some_sites(8, 2));
  const auto open_before = domain.all_owners("");
  const auto search_before = domain.all_owners("search");
  REQUIRE(domain.tick());
  CHECK(domain.leader.plan().sites == domain.sites);
  CHECK(domain.leader.plan().tenants.empty());

  domain.run(30s);
  CHECK(domain.rounds.size() == 1);
  domain.demand = {{"", zipf_demand(100, 1, 600)}, {"search", zipf_demand(100, 1, 60)}};
  domain.run(2s);
  REQUIRE(domain.leader.plan().tenants.size() == 2);
  CHECK(domain.all_owners("") == open_before);
  CHECK(domain.all_owners("search") == search_before);
}

TEST_CASE("Zipf keys are balanced, within bounds on churn and on the number of slices") {
  const std::uint32_t seed = GENERATE(range(0U, 4U));
  CAPTURE(seed);
  sharded_domain domain(some_sites(16), seed);
  domain.demand[""] = zipf_demand(3000, 0.8 + (0.15 * seed), 1300);
  REQUIRE(domain.imbalance() > 1.4);

  domain.run(2s);
  for (int round = 0; round < 30; ++round) {
    const tenant_shards before = domain.leader.plan().tenants.at(0);
    domain.run(sharder::round_interval);
    const tenant_shards& after = domain.leader.plan().tenants.at(0);
    REQUIRE(keys_changed(before, after) <= most_keys_moved);
    REQUIRE(after.slices.size() <= 64 * 16);
  }
  CHECK(domain.imbalance() < 1.2);
  CHECK(domain.leader.plan().tenants.at(0).units_per_minute == Approx(1300).epsilon(0.05));

  const tenant_shards settled = domain.leader.plan().tenants.at(0);
  domain.run(120s);
  CHECK(keys_changed(settled, domain.leader.plan().tenants.at(0)) < 0.03);
}

TEST_CASE("few large requests do not move keys about by chance") {
  sharded_domain domain(some_sites(4), GENERATE(1U, 2U));
  domain.units = 10;
  domain.demand[""] = zipf_demand(3000, 0, 300);
  domain.run(600s);
  double moved = 0;
  for (const shard_changes& round : domain.rounds) {
    moved += round.load_moved;
  }
  CHECK(moved < 0.3);
}

TEST_CASE("a hot key gets a slice and many owners, and gives them up when it cools") {
  sharded_domain domain(some_sites(16));
  domain.demand[""] = zipf_demand(2000, 0, 800);
  domain.run(60s);
  REQUIRE(domain.owners("", 7).size() == 1);

  domain.demand[""][7] = 400;
  domain.run(20s);
  CHECK(domain.owners("", 7).size() > 1);
  domain.run(280s);
  CHECK(domain.owners("", 7).size() >= 8);
  CHECK(domain.imbalance() < 1.2);
  const std::vector<key_slice>& slices = domain.leader.plan().tenants.at(0).slices;
  const std::size_t hot = slice_holding(slices, domain.key(7));
  CHECK(slices[hot].first == last_key_of(slices, hot));
  CHECK(std::ranges::count_if(slices, [](const key_slice& s) { return s.owners.size() > 1; }) == 1);

  domain.demand[""][7] = 0;
  domain.run(420s);
  CHECK(domain.owners("", 7).size() == 1);
  CHECK(domain.imbalance() < 1.2);
}

TEST_CASE("a lone session on an idle endpoint keeps its one owner") {
  sharded_domain domain(some_sites(4));
  domain.demand[""] = {10};
  const std::set<std::uint32_t> owner = domain.owners("", 0);
  domain.run(300s);
  CHECK(domain.owners("", 0) == owner);
}

TEST_CASE("only the keys of a replica that dies move, and only to one that joins") {
  sharded_domain domain(some_sites(8));
  domain.demand[""] = zipf_demand(2000, 0.5, 600);
  domain.run(64s);
  const auto before = domain.all_owners("");

  std::vector<shard_site> fewer = domain.sites;
  fewer.erase(fewer.begin() + 2);
  domain.follow(fewer);
  const auto meanwhile = domain.all_owners("");
  REQUIRE(domain.tick());
  CHECK(domain.rounds.back().sites_left == 1);
  const auto without = domain.all_owners("");
  CHECK(without == meanwhile);
  for (std::size_t key = 0; key < before.size(); ++key) {
    REQUIRE((without[key] == before[key]) != before[key].contains(2));
  }

  fewer.push_back(some_sites(9).back());
  domain.follow(fewer);
  REQUIRE(domain.tick());
  CHECK(domain.rounds.back().sites_joined == 1);
  const auto with = domain.all_owners("");
  for (std::size_t key = 0; key < before.size(); ++key) {
    REQUIRE((with[key] == without[key] || with[key] == std::set{8U}));
  }
  CHECK(std::ranges::count(with, std::set{8U}) == Approx(125).margin(60));

  domain.follow({});
  REQUIRE(domain.tick());
  CHECK(domain.leader.plan().tenants.empty());
}

TEST_CASE("replicas get load by their speed") {
  std::vector<shard_site> sites = some_sites(6);
  sites[0].units_per_minute = 400;
  sites[1].units_per_minute = 40;
  sharded_domain domain(sites);
  domain.demand[""] = zipf_demand(3000, 0.5, 700);
  REQUIRE(domain.imbalance() > 2);
  domain.run(300s);
  CHECK(domain.imbalance() < 1.25);
}

TEST_CASE("a large tenant makes way for small ones, which stay on their own replicas") {
  sharded_domain domain(some_sites(8, 2));
  domain.demand["large"] = zipf_demand(1000, 0.5, 500);
  for (const char* tenant : {"a", "b", "c"}) {
    domain.demand[tenant] = zipf_demand(200, 0.5, 60);
  }
  domain.run(300s);
  CHECK(domain.imbalance() < 1.2);
  for (const tenant_shards& shards : domain.leader.plan().tenants) {
    CHECK(shards.subset.size() == (shards.tenant == "large" ? 8 : 2));
    CHECK(replicas_at(shards.subset, domain.sites) ==
          replicas_at(domain.router.find(shards.tenant, std::nullopt, 0, domain.now).subset,
                      domain.sites));
  }

  domain.demand.erase("a");
  domain.demand.erase("large");
  domain.run(600s);
  CHECK(domain.leader.plan().tenants.back().subset.size() == 2);
  domain.run(1300s);
  CHECK(domain.leader.plan().tenants.size() == 2);
}

TEST_CASE("a subset is sized by the load of all routers, and by the work that waits at any") {
  sharder leader(chat_domain);
  time_point now;
  leader.follow(some_sites(30), now);
  for (; now < time_point(120s); now += 2s) {
    for (int router = 0; router < 4; ++router) {
      leader.report({chat_domain, 0, 2, {{"search", 90.0 / 30}, {"spiky", 0, {}, 18}}}, now);
    }
    (void)leader.tick(now);
  }
  CHECK(leader.plan().tenants.at(0).subset.size() == 8);
  CHECK(leader.plan().tenants.at(1).subset.size() == 6);
}

TEST_CASE("a new leader goes on from the last plan") {
  sharded_domain domain(some_sites(8));
  domain.demand = {{"", zipf_demand(1000, 1.2, 400)}, {"search", zipf_demand(1000, 1, 180)}};
  domain.run(200s);
  const shard_plan last = domain.leader.plan();

  domain.leader = sharder(chat_domain);
  domain.follow(domain.sites);
  domain.leader.resume(last, domain.now);
  CHECK(!domain.tick());
  domain.run(30s);
  const shard_plan& next = domain.leader.plan();
  CHECK(next.generation > last.generation);
  for (std::size_t tenant = 0; tenant < 2; ++tenant) {
    CHECK(next.tenants.at(tenant).subset == last.tenants[tenant].subset);
    CHECK(keys_changed(last.tenants[tenant], next.tenants[tenant]) < 0.05);
  }

  SECTION("or without it, from a higher generation than routers have") {
    const std::uint64_t generation = next.generation;
    domain.leader = sharder(chat_domain);
    domain.follow(domain.sites);
    domain.run(2s);
    CHECK(domain.leader.plan().generation > generation);
  }
}

TEST_CASE("plans stay sound and small while replicas, speeds and hot keys come and go") {
  const std::uint32_t seed = GENERATE(range(0U, 6U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  sharded_domain domain(some_sites(6, 3), seed);
  domain.units = 1;
  for (int step = 0; step < 40; ++step) {
    std::vector<shard_site> sites = some_sites(12, 3);
    std::ranges::shuffle(sites, random);
    sites.resize(random() % 13);
    for (shard_site& site : sites) {
      site.units_per_minute = static_cast<double>(random() % 300);
    }
    domain.follow(sites);
    key_demand& demand = domain.demand[step % 3 == 0 ? "" : "t" + std::to_string(random() % 3)];
    demand = zipf_demand(100, 1.5, static_cast<double>(1 + (random() % 600)));
    std::ranges::shuffle(demand, random);
    domain.run(std::chrono::seconds(2 + (random() % 30)));

    const shard_plan& plan = domain.leader.plan();
    REQUIRE(plan.sites.size() == sites.size());
    for (const tenant_shards& shards : plan.tenants) {
      REQUIRE(shards.subset.size() >= std::min<std::size_t>(2, sites.size()));
      REQUIRE(shards.slices.size() <= 128 * 12);
    }
  }
}

} // namespace
} // namespace troupe::cluster
