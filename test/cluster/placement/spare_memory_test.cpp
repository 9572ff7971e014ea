#include <array>

#include <catch2/catch.hpp>

#include "cluster/scaling/capacity_shares.hpp"
#include "test/cluster/placement/world.hpp"

namespace troupe::cluster {
namespace {

TEST_CASE("further replicas are not granted the memory that an LLM's KV pool holds") {
  constexpr std::uint64_t gibibytes = 1ULL << 30U;
  world run({"a"}, 1);
  REQUIRE(run.settle() == "a0");
  run.node('a').status.assignments.at(0).grant.memory_bytes = 9 * gibibytes;
  const config::endpoint_settings pool{.name = "pool", .model = "p"};
  const std::array<replica_claim, 2> claims{
      {{.settings = &run.endpoint().settings, .floor = 1, .wanted = 1, .is_sized_by_node = true},
       {.settings = &pool, .memory = {2 * gibibytes}, .floor = 1, .wanted = 8}}};
  const std::array<const node_view*, 1> nodes{&run.node('a')};
  CHECK(share_capacity(claims, nodes).granted.at(1) == 3);
}

} // namespace
} // namespace troupe::cluster
