#include "cluster/placement/machine_share.hpp"

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

constexpr std::uint64_t mebibyte = 1U << 20U;

std::vector<std::uint32_t> threads(std::uint32_t cores, std::uint32_t replicas) {
  std::vector<std::uint32_t> counts;
  for (const auto& placement : share_machine({cores, 4096 * mebibyte}, mebibyte, replicas)) {
    counts.push_back(std::get<engine::resource_grant>(placement).threads);
  }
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
  std::uint64_t pools = 0;
  for (const auto& placement : share_machine({4, memory}, weights, GENERATE(1U, 2U, 10U))) {
    const std::uint64_t granted = std::get<engine::resource_grant>(placement).memory_bytes;
    REQUIRE(granted > weights);
    pools += granted - weights;
  }
  CHECK(weights + pools < memory);
}

TEST_CASE("a replica that lacks memory is told the numbers") {
  const auto some = share_machine({4, 1100 * mebibyte}, 1000 * mebibyte, 2);
  CHECK(std::get<engine::resource_grant>(some[0]).threads == 4);
  CHECK_THAT(std::get<no_room>(some[1]).reason, Catch::Contains("1000 MiB") &&
                                                    Catch::Contains("1100 MiB") &&
                                                    Catch::Contains("fewer replicas"));
  const auto none = share_machine({4, 500 * mebibyte}, 1000 * mebibyte, 1);
  CHECK_THAT(std::get<no_room>(none[0]).reason, Catch::Contains("smaller"));
}

} // namespace
} // namespace troupe::cluster
