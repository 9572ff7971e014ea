#include "cluster/routing/sequence_table.hpp"

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

constexpr attempt_id first{request_id{7}, 1};
constexpr attempt_id retry{request_id{7}, 2};

TEST_CASE("an attempt is held until each of its sequences has ended or been cancelled") {
  sequence_table table;
  const auto ids = table.open(first, 3);
  const auto update = table.deliver({.id = ids[2], .end = engine::sequence_end{}});
  REQUIRE(update);
  CHECK(update->attempt == first);
  CHECK(update->sequence == 2);
  CHECK(table.cancel(first, 2).empty());
  CHECK(table.cancel(first, 0) == std::vector{ids[0]});
  CHECK(table.holds(first));
  CHECK(table.cancel(first, std::nullopt) == std::vector{ids[1]});
  CHECK_FALSE(table.holds(first));
}

TEST_CASE("late output of a cancelled attempt does not reach its retry") {
  sequence_table table;
  const auto old_ids = table.open(first, 1);
  table.cancel(first, std::nullopt);
  const auto new_ids = table.open(retry, 1);
  CHECK_FALSE(table.deliver({.id = old_ids[0]}));
  CHECK(table.deliver({.id = new_ids[0]})->attempt == retry);
}

} // namespace
} // namespace troupe::cluster
