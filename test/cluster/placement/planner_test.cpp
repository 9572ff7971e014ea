#include "cluster/placement/planner.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <catch2/catch.hpp>

#include "cluster/placement/reign.hpp"
#include "test/cluster/placement/world.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

TEST_CASE("replicas spread over racks first, and then over nodes") {
  CHECK(world({"a1", "b1", "c2"}, 2).plan() == "a0? c1?");
  CHECK(world({"a1", "b1", "c2"}, 3).plan() == "a0? b2? c1?");
  CHECK(world({"a", "b"}, 4).plan() == "a0? a2? b1? b3?");
}

TEST_CASE("nothing is placed before every node has been heard from or given up on") {
  world run({"a", "b"}, 2);
  run.node('b').state = node_state::joining;
  CHECK(run.plan() == "pending0 pending1");
  run.node('b').state = node_state::down;
  CHECK(run.plan() == "a0? a1?");
}

TEST_CASE("a new leader adopts all that runs") {
  world run({"a", "b", "c"}, 2);
  CHECK(run.settle() == "a0 b1");
  const auto before = run.leader.assignments();
  run.leader = planner(true);
  CHECK(run.plan() == "a0 b1");
  CHECK(run.leader.assignments() == before);
}

TEST_CASE("a lost node's replicas are placed again, and its leftovers adopted or ended") {
  world run({"a", "b"}, 2);
  run.settle();
  run.node('b').state = node_state::down;
  CHECK(run.plan() == "a0 a2?");
  SECTION("it returns before the replacement is ready") {
    run.node('b').state = node_state::up;
    CHECK(run.plan() == "a0 b1");
  }
  SECTION("it returns to an endpoint that has changed") {
    run.endpoint().revision = 2;
    run.settle();
    run.node('b').state = node_state::up;
    CHECK(run.plan() == "a3 a4");
  }
  SECTION("it returns with an id that another has") {
    run.node('b').status.assignments[0].replica.index = 2;
    run.node('b').state = node_state::up;
    CHECK(run.plan() == "a0 a2?");
  }
}

TEST_CASE("a node that stays up takes its share, and the new replica is ready first") {
  world run({"a", "b"}, 2);
  run.node('b').state = node_state::down;
  CHECK(run.settle() == "a0 a1");
  run.node('b').state = node_state::up;
  CHECK(run.plan() == "a0 a1");
  run.now += rebalance_delay;
  CHECK(run.plan() == "a0 a1 b2?");
  CHECK(run.plan() == "a0 a1 b2?");
  CHECK(run.load() == "a0 b2");
  CHECK(run.plan() == "a0 b2");
}

TEST_CASE("scaling down ends loading replicas first") {
  world run({"a", "b", "c"}, 2);
  run.settle();
  run.endpoint().settings.replicas = {3, 3};
  CHECK(run.plan() == "a0 b1 c2?");
  run.endpoint().settings.replicas = {2, 2};
  CHECK(run.plan() == "a0 b1");
  run.desired.endpoints.clear();
  CHECK(run.plan().empty());
}

TEST_CASE("a drain starts replacements first") {
  world run({"a", "b", "c"}, 2);
  run.settle();
  run.desired.nodes[0].drain = GENERATE(drain_mode::gentle, drain_mode::forced);
  CHECK(run.plan() == "a0 b1 c2?");
  CHECK(run.load() == "b1 c2");
}

TEST_CASE("a drain leaves the last replica unless it is forced") {
  world run({"a"}, 2);
  run.settle();
  run.desired.nodes[0].drain = drain_mode::gentle;
  CHECK(run.plan() == "a0 pending2 pending3");
  run.desired.nodes[0].drain = drain_mode::forced;
  CHECK(run.plan() == "pending1 pending2");
  run.desired.nodes[0].drain = drain_mode::none;
  CHECK(run.plan() == "a0? a1?");
}

TEST_CASE("the old revision serves until the new one does") {
  world run({"a", "b"}, 2);
  run.settle();
  run.endpoint().revision = 2;
  SECTION("with room") {
    CHECK(run.plan() == "a0 a2? b1 b3?");
    CHECK(run.load() == "a2 b3");
  }
  SECTION("with no room, one at a time") {
    run.node('a').status.capacity.memory_bytes = 2200ULL << 20U;
    run.node('b').status.capacity.memory_bytes = 2100ULL << 20U;
    run.endpoint().settings.resources.memory_bytes = 2000ULL << 20U;
    CHECK(run.plan() == "a0 pending2 pending3");
    CHECK(run.plan() == "a0 b1? pending2");
    CHECK(run.load() == "b1 pending2");
    CHECK(run.plan() == "a0? b1");
  }
  SECTION("with a model that cannot be had") {
    run.endpoint().settings.model = "typo";
    run.node('a').status.models.push_back({.model = "typo", .error = "no such model"});
    CHECK(run.plan() == "a0 b1 pending2 pending3");
    CHECK(run.why_pending() == "no such model");
  }
}

TEST_CASE("while the new revision cannot start, the old one is healed and drained") {
  world run({"a", "b", "c"}, 2);
  run.settle();
  run.endpoint().revision = 2;
  run.endpoint().settings.model = "typo";
  run.node('a').status.models.push_back({.model = "typo", .error = "no such model"});
  SECTION("a lost node") {
    run.node('b').state = node_state::down;
    CHECK(run.plan() == "a0 c4? pending2 pending3");
  }
  SECTION("a drain") {
    run.desired.nodes[1].drain = drain_mode::gentle;
    CHECK(run.plan() == "a0 b1 c4? pending2 pending3");
    CHECK(run.plan() == "a0 b1 c4? pending2 pending3");
  }
  SECTION("a forced drain") {
    run.desired.nodes[1].drain = drain_mode::forced;
    CHECK(run.plan() == "a0 c4? pending2 pending3");
  }
  CHECK_THAT(run.load(), Catch::StartsWith("a0 c4 pending"));
  CHECK(run.leader.assignments().at("c").at(0).settings.model == "m");
}

TEST_CASE("only nodes with the endpoint's labels run it") {
  world run({"a", "b"}, 2);
  run.endpoint().settings.node_labels = {{"tier", "fast"}};
  run.node('a').status.settings.labels = {{"tier", "slow"}};
  CHECK(run.plan() == "pending0 pending1");
  CHECK_THAT(run.why_pending(), Catch::Contains("node_labels"));
  run.node('b').status.settings.labels = {{"disk", "ssd"}, {"tier", "fast"}};
  CHECK(run.plan() == "b0? b1?");
}

TEST_CASE("each role spreads by itself") {
  world run({"a1", "b1", "c2", "d2"}, 1);
  run.split(2, 2);
  CHECK(run.plan() == "a0d? b2p? c1d? d3p?");
  world small({"a", "b"}, 1);
  small.split(2, 2);
  CHECK(small.plan() == "a0d? a2p? b1d? b3p?");
}

TEST_CASE("a prefill replica goes near a decoder, unless it would be more crowded there") {
  world run({"a1", "b2", "c2"}, 1);
  run.split(0, 1);
  run.node('a').state = node_state::down;
  run.node('b').state = node_state::down;
  CHECK(run.settle() == "c0d");
  run.node('a').state = node_state::up;
  run.node('b').state = node_state::up;
  run.split(1, 1);
  SECTION("its rack") {
    CHECK(run.plan() == "b1p? c0d");
  }
  SECTION("its node, which has cores for both") {
    run.node('c').status.capacity.cores = 8;
    CHECK(run.plan() == "c0d c1p?");
  }
  SECTION("another rack, which has more cores") {
    run.node('a').status.capacity.cores = 8;
    CHECK(run.plan() == "a1p? c0d");
  }
}

TEST_CASE("each role is kept at strength") {
  world run({"a", "b", "c"}, 1);
  run.split(1, 2);
  CHECK(run.settle() == "a0d b1d c2p");
  SECTION("by a new leader") {
    const auto before = run.leader.assignments();
    run.leader = planner(true);
    run.plan();
    CHECK(run.leader.assignments() == before);
  }
  SECTION("when a node is lost") {
    run.node('c').state = node_state::down;
    CHECK(run.plan() == "a0d a3p? b1d");
  }
  SECTION("when the counts change") {
    run.split(2, 1);
    CHECK(run.plan() == "a0d a3p? c2p");
    run.split(0, 1);
    CHECK(run.plan() == "a0d");
  }
  SECTION("in a drain") {
    run.desired.nodes[2].drain = drain_mode::gentle;
    CHECK(run.plan() == "a0d a3p? b1d c2p");
    CHECK(run.load() == "a0d a3p b1d");
  }
  SECTION("in a rollout, where a ready prefill replica replaces no decoder") {
    run.endpoint().revision = 2;
    CHECK(run.plan() == "a0d a3d? b1d b4d? c2p c5p?");
    run.node('c').status.replicas[1].state = replica_state::ready;
    CHECK(run.plan() == "a0d a3d? b1d b4d? c5p");
    CHECK(run.load() == "a3d b4d c5p");
  }
  SECTION("by stand-ins, while the new revision cannot start") {
    run.endpoint().revision = 2;
    run.endpoint().settings.model = "typo";
    run.node('a').status.models.push_back({.model = "typo", .error = "no such model"});
    run.node('c').state = node_state::down;
    CHECK(run.plan() == "a0d a6p? b1d pending3d pending4d pending5p");
    run.load();
    run.node('b').state = node_state::down;
    run.node('a').status.replicas[0].state = replica_state::failed;
    CHECK_THAT(run.plan(), Catch::StartsWith("a0d? a6p a5d?"));
  }
}

TEST_CASE("each role takes its share of a node that stays up") {
  world run({"a", "b"}, 1);
  run.split(2, 2);
  run.node('b').state = node_state::down;
  CHECK(run.settle() == "a0d a1d a2p a3p");
  run.node('b').state = node_state::up;
  run.now += rebalance_delay;
  CHECK(run.plan() == "a0d a1d a2p a3p b4d? b5p?");
  CHECK(run.load() == "a0d a2p b4d b5p");
}

TEST_CASE("an endpoint is split and joined while its old replicas serve") {
  world run({"a", "b"}, 2);
  run.settle();
  run.split(1, 1);
  run.endpoint().revision = 2;
  CHECK(run.plan() == "a0 a2d? b3p?");
  CHECK(run.load() == "a2d b3p");
  run.endpoint().settings.split.reset();
  run.endpoint().revision = 3;
  CHECK(run.plan() == "a2d a0? b1?");
  CHECK(run.load() == "a0 b1");
}

TEST_CASE("where room is short, decoders get it first") {
  world run({"a"}, 1);
  run.limit_room(2);
  SECTION("at the start") {
    run.split(1, 2);
    CHECK(run.plan() == "a0d? a1d? pending2p");
  }
  SECTION("in a rollout, for which the prefill replica makes way") {
    run.split(1, 1);
    CHECK(run.settle() == "a0d a1p");
    run.endpoint().revision = 2;
    CHECK(run.plan() == "a0d pending2d pending3p");
    CHECK(run.plan() == "a0d a1d? pending2p");
    CHECK(run.load() == "a1d pending2p");
    CHECK(run.plan() == "a1d a0p?");
  }
}

TEST_CASE("a drain holds back a last decoder, but no prefill replica") {
  world run({"a"}, 1);
  run.split(1, 1);
  run.settle();
  run.desired.nodes[0].drain = drain_mode::gentle;
  CHECK(run.plan() == "a0d pending2d pending3p");
}

TEST_CASE("a prefill replica that is all an endpoint has stays until a decoder is ready") {
  world run({"a", "b"}, 1);
  run.split(1, 1);
  CHECK(run.settle() == "a0d b1p");
  run.node('a').state = node_state::down;
  SECTION("scaled to none") {
    run.split(0, 1);
    CHECK(run.plan() == "b1p b2d?");
    CHECK(run.load() == "b2d");
  }
  SECTION("drained") {
    run.desired.nodes[1].drain = drain_mode::gentle;
    CHECK(run.plan() == "b1p pending2d pending3p");
    run.desired.nodes[1].drain = drain_mode::forced;
    CHECK(run.plan() == "pending2d pending3p");
  }
}

TEST_CASE("an order is repeated until it is obeyed, and only a change makes a new one") {
  world run({"a"}, 1);
  reign rule(3, 77, true);
  const order_stamp stamp = rule.govern(run.desired, run.view, run.now).orders.at(0).second.stamp;
  CHECK(rule.govern(run.desired, run.view, run.now + 100ms).orders.empty());
  CHECK(rule.govern(run.desired, run.view, run.now + 1s).orders.at(0).second.stamp == stamp);
  run.node('a').status.obeyed = stamp;
  CHECK(rule.govern(run.desired, run.view, run.now + 9s).orders.empty());
  ++run.desired.version;
  CHECK(rule.govern(run.desired, run.view, run.now + 9s).orders.at(0).second.stamp.follows(stamp));

  CHECK_FALSE(rule.is_outranked(run.view));
  CHECK(reign(3, 78, true).is_outranked(run.view));
  CHECK_FALSE(reign(highest_term(run.view) + 1, 78, true).is_outranked(run.view));
}

TEST_CASE("a replica runs on what its files call for, unless a key does not go with that") {
  world run({"a"}, 1);
  run.node('a').status.models = {
      {.model = "m", .runtime = config::runtime_kind::onnx, .file_bytes = 77}};
  run.endpoint().settings.kv_blocks = 8;
  CHECK(run.plan() == "pending0");
  CHECK_THAT(run.why_pending(), Catch::StartsWith("kv_blocks: ") && Catch::Contains("for onnx"));
  run.endpoint().settings.kv_blocks.reset();
  CHECK(run.plan() == "a0?");
  const assignment& order = run.node('a').status.assignments.at(0);
  CHECK(order.runtime == config::runtime_kind::onnx);
  CHECK(order.weight_bytes == 77);
}

TEST_CASE("a remote model is placed without being fetched") {
  world run({"a"}, 1);
  run.node('a').status.models.clear();
  run.endpoint().settings.runtime = {.kind = config::runtime_kind::remote, .url = "http://host"};
  CHECK(run.plan() == "a0?");
}

} // namespace
} // namespace troupe::cluster
