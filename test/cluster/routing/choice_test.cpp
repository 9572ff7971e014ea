#include <set>

#include <catch2/catch.hpp>

#include "test/cluster/routing/priced_cluster.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

TEST_CASE("load is what requests cost, and not how many they are") {
  priced_cluster rig(2);
  CHECK(rig.route({.tokens = 4000}) == "0 to 0");
  CHECK(rig.route({.tokens = 50}) == "1 to 1");
  CHECK(rig.route({.tokens = 50}) == "2 to 1");
  CHECK(rig.route({.tokens = 50}) == "3 to 1");
}

TEST_CASE("a much slower replica is not taken for an equal") {
  priced_cluster rig(2);
  rig[0].costs->token_seconds *= 4;
  rig.show();
  CHECK(rig.serve({}) == 1);
  CHECK(rig.serve({}) == 1);
}

TEST_CASE("a cached prefix outweighs a stream, and the decision has the numbers") {
  priced_cluster rig(2);
  CHECK(rig.route({.tokens = 3200, .text = 1, .output = 100}) == "0 to 0");
  rig.output(0);
  CHECK(rig.route({.tokens = 3300, .text = 1, .output = 100}) == "1 to 0");
  const route_decision& decision = rig.placed.at(1).decision;
  REQUIRE(decision.replicas.size() == 2);
  CHECK(decision.replicas[0].cached_tokens == 3200);
  CHECK(decision.replicas[0].streams == 1);
  CHECK(decision.replicas[1].prompt_seconds == Approx(3.3 * 1.02));
  CHECK_THAT(decision.reason, Catch::Contains("cached"));
}

TEST_CASE("a hot prefix spills over before its replica is late") {
  priced_cluster rig(4);
  std::set<std::uint32_t> used;
  for (std::uint64_t request = 0; request < 40; ++request) {
    CHECK_THAT(rig.route({.tokens = 1300, .text = 1, .output = 500}), Catch::Contains(" to "));
    rig.output(request);
    used.insert(rig.placed.at(request).target.replica.index);
  }
  CHECK(used.size() == 4);
}

TEST_CASE("a key keeps to its owner, where other ingresses will look for it too") {
  priced_cluster rig(8);
  priced_cluster other(8);
  std::set<std::uint32_t> owners;
  for (std::uint64_t session = 1; session <= 40; ++session) {
    const asked turn{.tokens = 20, .key = shard_key{session * 0x9e3779b97f4a7c15}};
    const std::uint32_t owner = rig.serve(turn);
    CHECK(rig.serve(turn) == owner);
    CHECK(other.serve(turn) == owner);
    owners.insert(owner);
  }
  CHECK(owners.size() > 4);
}

TEST_CASE("a replica without free blocks is passed over") {
  priced_cluster rig(2, {100, 0.1});
  CHECK(rig.route({.tokens = 60'000, .output = 3000}) == "0 to 0");
  rig.output(0);
  for (std::uint64_t request = 1; request < 4; ++request) {
    CHECK(rig.route({.tokens = 6000, .output = 3000}) == fmt::format("{} to 1", request));
    rig.output(request);
  }
}

TEST_CASE("a tenant keeps to a subset, which grows as its work piles up") {
  priced_cluster rig(12);
  std::set<std::uint32_t> used;
  for (int request = 0; request < 30; ++request) {
    used.insert(rig.serve({.tokens = 100, .tenant = "small"}));
    rig.pass(10s);
  }
  CHECK(used.size() == 2);
  for (int request = 0; request < 40; ++request) {
    rig.route({.tenant = "small"});
  }
  for (const auto& [number, placement] : rig.placed) {
    used.insert(placement.target.replica.index);
  }
  CHECK(used.size() > 6);
  CHECK(rig.failed.empty());
}

TEST_CASE("another region is used only while this one is full or down") {
  priced_cluster rig(2);
  rig.view.self = "n0001";
  rig.view.nodes[1].status.settings.region = "here";
  rig.show();
  CHECK(rig.serve({}) == 1);
  CHECK(rig.serve({}) == 1);
  SECTION("full") {
    CHECK(rig.route({.tokens = 3000}) == "2 to 1");
    CHECK(rig.route({.tokens = 3000}) == "3 to 0");
  }
  SECTION("down") {
    rig[1].state = replica_state::failed;
    rig.show();
    CHECK(rig.route() == "2 to 0");
  }
}

TEST_CASE("among hundreds of replicas, a conversation is still found without a key") {
  priced_cluster rig(300);
  for (std::uint64_t text = 1; text <= 20; ++text) {
    const std::uint32_t home = rig.serve({.tokens = 2000, .text = text});
    CHECK(rig.serve({.tokens = 2900, .text = text}) == home);
  }
}

TEST_CASE("ingresses that see the same idle replicas begin on different ones") {
  std::set<std::uint32_t> firsts;
  for (const char* self : {"n0000", "n0001", "n0002", "n0003"}) {
    priced_cluster rig(4);
    rig.view.self = self;
    for (node_view& node : rig.view.nodes) {
      node.status.settings.http.emplace();
    }
    rig.show();
    firsts.insert(rig.serve({}));
  }
  CHECK(firsts.size() == 4);
}

} // namespace
} // namespace troupe::cluster
