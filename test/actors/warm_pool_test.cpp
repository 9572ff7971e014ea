#include "actors/node_agent/warm_pool.hpp"

#include <catch2/catch.hpp>

#include "cluster/types/model_claim.hpp"

namespace troupe::actors {
namespace {

struct spare_census {
  int started = 0;
  int ended = 0;
};

class counted_spare final : public launched_worker {
public:
  explicit counted_spare(spare_census& census) : census_(census), pid_(++census.started) {}
  counted_spare(const counted_spare&) = delete;
  counted_spare& operator=(const counted_spare&) = delete;
  ~counted_spare() override { ++census_.ended; }

  [[nodiscard]] std::int32_t pid() const override { return pid_; }
  [[nodiscard]] cluster::process_vitals vitals(transport::vitals_depth /*depth*/) const override {
    return {};
  }
  void kill() override {}

private:
  spare_census& census_;
  std::int32_t pid_;
};

TEST_CASE("a plan that changes every spare is followed a few processes at a time") {
  constexpr int spares = 50;
  cluster::cluster_view view{.self = "a", .nodes = {{.status = {.settings = {"a"}}}}};
  cluster::node_order& order = view.order.emplace();
  for (std::uint32_t index = 0; index < spares; ++index) {
    order.spares.push_back({.replica = {"iris", index},
                            .settings = {.model = "m"},
                            .runtime = config::runtime_kind::onnx});
  }
  view.sources[cluster::source_key({"iris", 0, "m"})] = {.runtime = config::runtime_kind::onnx};
  spare_census census;
  warm_pool pool([&](const launch_request&) { return std::make_unique<counted_spare>(census); });
  const auto follow_until_still = [&] {
    for (int changes = 1; changes > 0;) {
      const int before = census.started + census.ended;
      pool.follow(view, {});
      changes = census.started + census.ended - before;
      REQUIRE(changes <= 4);
      REQUIRE(std::ssize(pool.views()) == census.started - census.ended);
    }
  };

  follow_until_still();
  CHECK(census.started == spares);
  for (cluster::assignment& spare : order.spares) {
    spare.grant.memory_bytes += 1;
  }
  follow_until_still();
  CHECK(census.started == 2 * spares);
  CHECK(census.ended == spares);
}

} // namespace
} // namespace troupe::actors
