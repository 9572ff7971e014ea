#include "cluster/placement/node_room.hpp"

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

constexpr std::uint64_t mebibyte = 1U << 20U;

std::vector<assignment> waiting(std::size_t count, std::uint64_t weight_bytes = mebibyte) {
  return std::vector(count, assignment{.weight_bytes = weight_bytes});
}

std::vector<std::uint32_t> threads(std::uint32_t cores, std::size_t replicas) {
  std::vector<assignment> placed = waiting(replicas);
  fill_grants({cores, 4096 * mebibyte}, placed, false);
  std::vector<std::uint32_t> counts(replicas);
  std::ranges::transform(placed, counts.begin(),
                         [](const auto& each) { return each.grant.threads; });
  return counts;
}

TEST_CASE("replicas divide the cores, and share them only if they must") {
  CHECK(threads(8, 1) == std::vector{8U});
  CHECK(threads(8, 3) == std::vector{3U, 3U, 2U});
  CHECK(threads(2, 3) == std::vector{1U, 1U, 1U});
}

TEST_CASE("the weights count once, and all pools fit beside them") {
  constexpr std::uint64_t weights = 3000 * mebibyte;
  constexpr std::uint64_t memory = 4000 * mebibyte;
  std::vector<assignment> placed = waiting(GENERATE(1U, 2U, 10U), weights);
  fill_grants({4, memory}, placed, false);
  std::uint64_t pools = 0;
  for (const assignment& each : placed) {
    REQUIRE(each.grant.memory_bytes > weights);
    pools += each.grant.memory_bytes - weights;
  }
  CHECK(weights + pools < memory);
}

TEST_CASE("a node of a cluster keeps memory for replicas that come one by one") {
  const machine_capacity machine{4, 16384 * mebibyte};
  std::vector<assignment> placed;
  for (int count = 0; count < 6; ++count) {
    REQUIRE_FALSE(lack_of_room(machine, placed, waiting(1)[0]));
    placed.push_back(waiting(1)[0]);
    fill_grants(machine, placed, true);
    CHECK(placed.back().grant.memory_bytes == 2049 * mebibyte);
  }
}

TEST_CASE("stated resources are granted as they are, or refused with the numbers") {
  std::vector<assignment> placed = waiting(1);
  placed[0].settings.resources = {3, 500 * mebibyte};
  CHECK(lack_of_room({2, 1000 * mebibyte}, {}, placed[0]) ==
        "resources.cpus is 3, but the node has 2");
  CHECK(lack_of_room({4, 500 * mebibyte}, {}, placed[0]));
  fill_grants({4, 1000 * mebibyte}, placed, true);
  CHECK(placed[0].grant == engine::resource_grant{3, 500 * mebibyte});
}

TEST_CASE("a replica that lacks memory is told the numbers") {
  const std::vector<assignment> one = waiting(1, 1000 * mebibyte);
  CHECK_FALSE(lack_of_room({4, 1100 * mebibyte}, {}, one[0]));
  CHECK_THAT(lack_of_room({4, 1100 * mebibyte}, one, one[0]).value_or(""),
             Catch::Contains("1000 MiB") && Catch::Contains("96 MiB more, but 4 MiB") &&
                 Catch::Contains("fewer replicas"));
  CHECK_THAT(lack_of_room({4, 500 * mebibyte}, {}, one[0]).value_or(""),
             Catch::Contains("500 MiB") && Catch::Contains("smaller"));
}

TEST_CASE("a small model gets what suits it, and leaves the rest to an LLM") {
  std::vector<assignment> placed = waiting(4);
  placed[0].runtime = config::runtime_kind::onnx;
  placed[1].runtime = config::runtime_kind::mlflow;
  placed[2] = {.weight_bytes = 90 * mebibyte, .runtime = config::runtime_kind::onnx};
  fill_grants({32, 65536 * mebibyte}, placed, false);
  CHECK(placed[0].grant == engine::resource_grant{1, 516 * mebibyte});
  CHECK(placed[1].grant == engine::resource_grant{1, 2052 * mebibyte});
  CHECK(placed[2].grant == engine::resource_grant{6, 872 * mebibyte});
  CHECK(placed[3].grant.threads == 24);
  CHECK(placed[3].grant.memory_bytes > 45000 * mebibyte);
}

TEST_CASE("no runtime is granted more than the node has, and only ours shares its weights") {
  const machine_capacity machine{2, 2000 * mebibyte};
  const assignment replica{
      .weight_bytes = 100 * mebibyte,
      .runtime = GENERATE(config::runtime_kind::onnx, config::runtime_kind::mlflow,
                          config::runtime_kind::llama_cpp)};
  std::vector<assignment> placed;
  while (!lack_of_room(machine, placed, replica)) {
    placed.push_back(replica);
  }
  fill_grants(machine, placed, GENERATE(true, false));
  std::uint64_t granted = 0;
  for (const assignment& each : placed) {
    CHECK(each.grant.memory_bytes >= 264 * mebibyte);
    granted += each.grant.memory_bytes + (48 * mebibyte);
  }
  CHECK(placed.size() >= 3);
  CHECK(granted <= machine.memory_bytes);
}

} // namespace
} // namespace troupe::cluster
