#include <catch2/catch.hpp>

#include "cluster/admin/drain_check.hpp"
#include "cluster/placement/gpu_room.hpp"
#include "cluster/scaling/capacity_shares.hpp"
#include "cluster/types/state_format.hpp"
#include "test/cluster/placement/world.hpp"

namespace troupe::cluster {
namespace {

constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30U;

/// In the proportions of Llama 3.
model_summary model_of(std::string name, double billions) {
  const auto parameters = static_cast<std::uint64_t>(billions * 1e9);
  return {.model = std::move(name),
          .parameters = parameters,
          .outline = {64, 8, parameters / 7, parameters / 56, parameters / 35}};
}

struct gpu_world : world {
  gpu_world(const std::vector<std::string>& nodes, std::uint32_t replicas, double billions)
      : world(nodes, replicas) {
    for (node_view& each : view.nodes) {
      each.status.known_format = latest_format;
      each.status.capacity.gpus.has_engine = true;
      each.status.models = {model_of("m", billions)};
    }
  }

  void give_gpus(char name, std::uint32_t count, std::uint64_t gibibytes) {
    for (std::uint32_t number = 0; number < count; ++number) {
      gpus(name).push_back(
          {number, fmt::format("GPU-{}{}", name, number), "test", 90, gibibytes * gibibyte});
    }
  }

  std::vector<engine::gpu_state>& gpus(char name) {
    return node(name).status.capacity.gpus.devices;
  }

  void deploy(const std::string& name, double billions, config::resource_settings resources = {}) {
    desired.endpoints.push_back({{.name = name, .model = name, .resources = resources}, 1, 1});
    view.nodes.front().status.models.push_back(model_of(name, billions));
  }

  /// For each worker of the node, its GPUs and their GiB.
  std::string grants(char name) {
    std::string text;
    for (const assignment& worker : node(name).status.assignments) {
      for (const engine::gpu_grant& gpu : worker.grant.gpus) {
        text += fmt::format("{}{}:{}", text.empty() ? "" : " ", gpu.number,
                            gpu.memory_bytes / gibibyte);
      }
    }
    return text;
  }
};

TEST_CASE("an LLM takes a GPU if any node has one, and never the CPU in its place") {
  gpu_world run({"a", "b"}, 1, 1);
  run.give_gpus('b', 1, 80);
  SECTION("by default") {
    CHECK(run.settle() == "b0");
    run.node('b').state = node_state::down;
    CHECK(run.plan() == "pending1");
    CHECK_THAT(run.why_pending(), Catch::Contains("on a, the node has no GPU"));
  }
  SECTION("unless it asks for the CPU") {
    run.endpoint().settings.device = config::device_choice::cpu;
    CHECK(run.plan() == "a0?");
  }
  SECTION("or none could ever run it") {
    run.gpus('b')[0].architecture = 75;
    CHECK(run.plan() == "a0?");
  }
  SECTION("a broken driver is told of") {
    run.node('b').status.capacity.gpus = {
        .absence = "it does not work", .is_broken = true, .has_engine = true};
    CHECK(run.plan() == "pending0");
    CHECK_THAT(run.why_pending(), Catch::Contains("on b, the node has no GPU: it does not work"));
  }
}

TEST_CASE("a replica has the fewest ranks that fit") {
  const auto [gibibytes, placed] =
      GENERATE(table<std::uint64_t, std::string>({{192, "a0?"},
                                                  {80, "a0? a0.1"},
                                                  {48, "a0? a0.1 a0.2 a0.3"},
                                                  {24, "a0? a0.1 a0.2 a0.3 a0.4 a0.5 a0.6 a0.7"},
                                                  {16, "pending0"}}));
  gpu_world run({"a"}, 1, 70.6);
  run.give_gpus('a', 8, gibibytes);
  CHECK(run.plan() == placed);
  if (gibibytes == 80) {
    CHECK(run.grants('a') == "0:80 1:80");
  } else if (gibibytes == 16) {
    CHECK_THAT(run.why_pending(), Catch::Contains("needs 23509 MiB, but GPU 0 has 16384 MiB"));
  }
}

TEST_CASE("int8 weights on a GPU count their scales and their tables") {
  const auto [gibibytes, placed] =
      GENERATE(table<std::uint64_t, std::string>({{76, "a0? a0.1"}, {80, "a0?"}}));
  gpu_world run({"a"}, 1, 70.6);
  run.endpoint().settings.quantize = config::quantize_choice::int8;
  run.give_gpus('a', 2, gibibytes);
  CHECK(run.plan() == placed);
}

TEST_CASE("a node that names its GPUs needs the format that has them") {
  CHECK(format_of({.nodes = {{.settings = {.gpus = {{2, 3}}}}}}) == gpu_format);
}

TEST_CASE("ranks that lack GPUs or heads are pending, with the numbers") {
  gpu_world run({"a"}, 1, 1);
  run.give_gpus('a', 2, 80);
  const auto [ranks, reason] = GENERATE(table<std::uint32_t, std::string>(
      {{3, "a replica needs 3, but the node has 2"}, {65, "but the model has 64"}}));
  run.endpoint().settings.tensor_parallel = ranks;
  CHECK(run.plan() == "pending0");
  CHECK_THAT(run.why_pending(), Catch::Contains(reason));
}

TEST_CASE("a group takes one node if it can, and else one rack") {
  gpu_world run({"a1", "b2", "c1", "d2"}, 1, 70.6);
  run.give_gpus('a', 1, 80);
  run.give_gpus('b', 1, 80);
  CHECK(run.plan() == "pending0");
  run.give_gpus('c', 1, 80);
  SECTION("a node") {
    run.give_gpus('d', 2, 80);
    CHECK(run.plan() == "d0? d0.1");
  }
  SECTION("a rack") {
    CHECK(run.settle() == "a0 c0.1");
    CHECK_THAT(obstacle_to_drain("c", run.desired, run.view).value_or(""),
               Catch::Contains("nowhere to go"));
    run.give_gpus('d', 1, 80);
    CHECK_FALSE(obstacle_to_drain("c", run.desired, run.view));
    SECTION("a new leader waits to hear of all its ranks") {
      run.leader = planner(true);
      run.node('c').state = node_state::joining;
      CHECK(run.plan() == "a0");
      run.node('c').state = node_state::up;
      CHECK(run.plan() == "a0 c0.1");
    }
    SECTION("the loss of one rank's node ends them all") {
      run.node('c').state = node_state::down;
      CHECK(run.plan() == "b1? d1.1");
    }
    SECTION("a drain of one moves them all, once the next are ready") {
      run.desired.nodes[2].drain = drain_mode::gentle;
      CHECK(run.plan() == "a0 b1? c0.1 d1.1");
      CHECK(run.load() == "b1 d1.1");
    }
  }
}

TEST_CASE("a model that no one machine's memory holds is split over a rack of CPUs") {
  gpu_world run({"a1", "b1", "c1"}, 1, 12);
  CHECK(run.plan() == "a0? b0.1");
}

TEST_CASE("small models share a GPU, so that a large one finds one whole") {
  gpu_world run({"a"}, 1, 1);
  run.give_gpus('a', 2, 80);
  run.settle();
  run.deploy("small", 0.5);
  run.deploy("quarter", 1, {.gpus = 0.25});
  run.settle();
  run.deploy("large", 30);
  run.settle();
  CHECK(run.grants('a') == "0:9 0:6 0:20 1:80");
}

TEST_CASE("replicas of one revision share a GPU only if they must, and then divide it") {
  gpu_world run({"a"}, 3, 8);
  run.leader = planner(false);
  run.give_gpus('a', 2, 80);
  run.plan();
  CHECK(run.grants('a') == "0:40 1:80 0:40");
}

TEST_CASE("another runtime gets GPUs only if it asks, and then whole ones") {
  gpu_world run({"a"}, 1, 1);
  run.give_gpus('a', 3, 16);
  run.endpoint().settings.runtime.kind = config::runtime_kind::vllm;
  const auto [gpus, grants] =
      GENERATE(table<std::optional<double>, std::string>({{std::nullopt, ""}, {2.0, "0:16 1:16"}}));
  run.endpoint().settings.resources.gpus = gpus;
  CHECK(run.plan() == "a0?");
  CHECK(run.grants('a') == grants);
}

TEST_CASE("a replica leaves a GPU that is set aside") {
  gpu_world run({"a"}, 1, 30);
  run.give_gpus('a', 2, 80);
  run.settle();
  run.gpus('a')[0].trouble = "it is lost";
  CHECK(run.plan() == "a0 a1?");
  CHECK(run.load() == "a1");
  CHECK(run.grants('a') == "1:80");
  run.gpus('a')[1].trouble = "so is this";
  run.node('a').status.replicas[0].state = replica_state::failed;
  CHECK(run.plan() == "pending0");
  CHECK_THAT(run.why_pending(), Catch::Contains("GPU 0 is set aside: it is lost"));
}

TEST_CASE("an endpoint's share of the hardware is bounded by GPUs, and the rest is asked for") {
  gpu_world run({"a"}, 1, 1);
  run.node('a').status.capacity.cores = 64;
  run.give_gpus('a', 4, 80);
  const auto [gpus, workers, granted, missing] = GENERATE(
      table<double, std::uint32_t, std::uint32_t, double>({{1, 2, 2, 8}, {0.1, 1, 4, 0.2}}));
  const replica_claim claim{.settings = &run.endpoint().settings,
                            .cores = 1,
                            .floor = 1,
                            .wanted = 6,
                            .gpus = gpus,
                            .workers = workers};
  const std::array<const node_view*, 1> nodes{&run.node('a')};
  const capacity_shares shares = share_capacity({&claim, 1}, nodes);
  CHECK(shares.granted.at(0) == granted);
  CHECK(shares.missing.gpus == Approx(missing));
}

} // namespace
} // namespace troupe::cluster
