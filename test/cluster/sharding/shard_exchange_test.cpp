#include "cluster/sharding/shard_exchange.hpp"

#include <functional>

#include <catch2/catch.hpp>

#include "cluster/sharding/plan_summary.hpp"
#include "cluster/sharding/shard_map.hpp"
#include "cluster/sharding/shard_sites.hpp"
#include "test/cluster/sharding/shard_fixtures.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

node_view node_with_replica(const std::string& name, std::uint32_t index) {
  const replica_view replica{.id = {"chat", index}, .node = name, .state = replica_state::ready};
  return {{.settings = {.name = name, .rack = "r" + name, .region = "west"}, .replicas = {replica}},
          node_state::up};
}

/// Nodes a to d with a replica each. Only c and d have routers, and those of d get one hot key.
class shard_network {
public:
  cluster_view view{.leader = "a"};
  std::map<std::string, shard_exchange> nodes;
  std::map<std::string, shard_map> routers;
  /// The last that each router was given.
  std::map<std::string, shard_plan> given;
  std::vector<std::string> events;
  int plans_sent = 0;
  std::function<bool(const send_shard_message&)> is_lost = [](const auto&) { return false; };
  time_point now;

  shard_network() {
    for (const char* name : {"a", "b", "c", "d"}) {
      view.nodes.push_back(node_with_replica(name, nodes.size()));
      nodes.emplace(name, plans_by_domain{});
    }
    routers.emplace("c", chat_domain);
    routers.emplace("d", chat_domain);
  }

  void run(std::chrono::seconds time) {
    for (const time_point end = now + time; now < end;) {
      now += 2s;
      for (auto& [name, node] : nodes) {
        view.self = name;
        perform(name, node.follow(view, now));
      }
      for (int request = 0; request < 20; ++request) {
        routers.at("d").charge("", key_number(1), 0.25, now);
      }
      for (auto& [name, router] : routers) {
        perform(name, nodes.at(name).report({router.take_load(now)}, now));
      }
    }
  }

  [[nodiscard]] const shard_plan& held_by(const std::string& node) const {
    return *nodes.at(node).plans().at(chat_domain);
  }

  void perform(const std::string& name, const shard_effects& effects) {
    for (const shard_effect& effect : effects) {
      if (const auto* news = std::get_if<event>(&effect)) {
        events.push_back(news->message);
      } else if (const auto* gift = std::get_if<give_shard_plan>(&effect)) {
        if (routers.contains(name)) {
          given[name] = gift->plan;
          routers.at(name).adopt(gift->plan);
        }
      } else {
        const auto& letter = std::get<send_shard_message>(effect);
        plans_sent += std::holds_alternative<shard_plan>(letter.message) ? 1 : 0;
        if (!is_lost(letter)) {
          perform(letter.node, nodes.at(letter.node).receive(name, letter.message, now));
        }
      }
    }
  }
};

TEST_CASE("sites are the ready replicas that run requests, by endpoint and region") {
  cluster_view view;
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) {
    view.nodes.push_back(node_with_replica(name, view.nodes.size()));
    replica_view& replica = view.nodes.back().status.replicas[0];
    replica.facts.emplace();
    replica.costs = {.step_seconds = 0.02, .token_seconds = 0.002, .step_tokens = 256};
  }
  view.nodes[1].status.replicas[0].costs = {
      .step_seconds = 0.01, .token_seconds = 0.001, .step_tokens = 256};
  view.nodes[2].status.settings.region = "east";
  view.nodes[3].state = node_state::down;
  view.nodes[4].status.replicas[0].role = replica_role::prefill;
  view.nodes[5].status.replicas[0].state = replica_state::draining;

  const sites_by_domain sites = shard_sites(view);
  REQUIRE(sites.size() == 2);
  CHECK(sites.at({"chat", "east"}).size() == 1);
  const std::vector<shard_site>& west = sites.at(chat_domain);
  REQUIRE(west.size() == 2);
  CHECK(west[1].location == replica_location{{"chat", 1}, "b"});
  CHECK(west[1].rack == "rb");
  CHECK(west[0].units_per_minute == Approx(100));
  CHECK(west[1].units_per_minute == Approx(200));
}

TEST_CASE("one router's load shapes the plan of all, and is explained") {
  shard_network network;
  network.view.leader = GENERATE("a", "c");
  network.run(16s);
  CHECK(network.given.at("c") == network.held_by(*network.view.leader));
  CHECK(network.given.at("d") == network.given.at("c"));
  REQUIRE(network.events.size() == 1);
  CHECK_THAT(network.events[0],
             Catch::Matches("shard plan 3 of chat in west: 1 slice replicated, .* 75% of the load "
                            "changed owners, and the busiest replica's went from 1..% to 3.% of "
                            "its speed"));

  const shard_summary summary = summarize(network.given.at("c"));
  REQUIRE(summary.hot_slices.size() == 1);
  CHECK(summary.hot_slices[0].first == key_number(1));
  CHECK(summary.hot_slices[0].last == key_number(1));
  CHECK(summary.hot_slices[0].owners.size() == 4);
  CHECK(summary.tenants.at(0).racks == 4);
  double keys = 0;
  for (const site_summary& site : summary.sites) {
    keys += site.key_share;
    CHECK(site.units_per_minute == Approx(150.0 / 4).epsilon(0.1));
  }
  CHECK(keys == Approx(1));
}

TEST_CASE("a replica that keeps failing makes one event a minute") {
  shard_network network;
  network.run(16s);
  for (int turn = 0; turn < 30; ++turn) {
    network.view.nodes[1].state = turn % 2 == 0 ? node_state::down : node_state::up;
    network.run(2s);
  }
  REQUIRE(network.events.size() == 2);
  CHECK_THAT(network.events[1], Catch::StartsWith("shard plans 4 to 32 of chat in west: 14 "
                                                  "replicas joined, 15 replicas left, "));
}

TEST_CASE("routers keep their plan without a leader, and the next goes on from it") {
  shard_network network;
  network.run(16s);
  const shard_plan last = network.given.at("d");
  network.view.leader.reset();
  network.run(60s);
  CHECK(network.given.at("d") == last);

  network.view.leader = GENERATE("b", "c");
  network.run(4s);
  CHECK(network.held_by(*network.view.leader) == last);
  network.run(40s);
  CHECK(network.given.at("d").generation > last.generation);
  CHECK(network.events.size() == 1);

  shard_plan stale = last;
  stale.generation = 1000;
  CHECK(network.nodes.at("d").receive("a", stale, network.now).empty());
}

TEST_CASE("a leader that cannot get the last plan outranks it") {
  shard_network network;
  network.run(200s);
  const std::uint64_t last = network.given.at("d").generation;
  network.view.leader = "b";
  network.is_lost = [](const send_shard_message& letter) {
    return std::holds_alternative<shard_plan_wanted>(letter.message);
  };
  network.run(14s);
  CHECK(network.given.at("d").generation > last);
  CHECK(network.given.at("d") == network.held_by("b"));
}

TEST_CASE("a plan is sent again when its link has broken, and not while it may be on its way") {
  shard_network network;
  network.run(14s);
  network.is_lost = [](const send_shard_message& letter) { return letter.node == "d"; };
  network.view.nodes[1].state = node_state::down;
  network.plans_sent = 0;
  network.run(6s);
  CHECK(network.plans_sent == 2);

  network.is_lost = [](const auto&) { return false; };
  network.nodes.at("a").lose("d");
  network.run(2s);
  CHECK(network.given.at("d").sites.size() == 3);
}

TEST_CASE("a new router gets its node's plan, which goes with the last replica") {
  shard_network network;
  network.run(16s);
  network.view.leader.reset();
  network.routers.at("c") = shard_map(chat_domain);
  network.given.erase("c");
  network.run(2s);
  CHECK(network.given.at("c") == network.given.at("d"));

  network.view.nodes.clear();
  network.run(2s);
  CHECK(network.nodes.at("c").plans().empty());
}

} // namespace
} // namespace troupe::cluster
