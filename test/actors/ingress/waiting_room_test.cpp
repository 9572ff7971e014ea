#include "actors/ingress/waiting_room.hpp"

#include <vector>

#include <catch2/catch.hpp>

namespace troupe::actors {
namespace {

std::vector<engine::sequence_request> job_of(std::size_t bytes) {
  std::vector<engine::sequence_request> sequences(1);
  sequences[0].job.emplace().payload.resize(bytes);
  return sequences;
}

TEST_CASE(
    "a full waiting room refuses only its own tenant at its own endpoint, until a request leaves") {
  const auto third = job_of(waiting_room::capacity_bytes / 3);
  waiting_room rooms;
  auto first = rooms.enter("e", {.tenant = "a"}, third);
  CHECK(rooms.enter("e", {.tenant = "a"}, third));
  CHECK_FALSE(rooms.enter("e", {.tenant = "a"}, third));
  CHECK(rooms.enter("e", {.tenant = "a"}, job_of(1)));
  CHECK(rooms.enter("e", {.tenant = "b"}, third));
  CHECK(rooms.enter("other", {.tenant = "a"}, third));
  CHECK(rooms.enter("e", {.tenant = "a", .guaranteed_units_per_minute = 1}, third));

  rooms.leave(first);
  rooms.leave(first);
  CHECK(rooms.enter("e", {.tenant = "a"}, third));
  CHECK_FALSE(rooms.enter("e", {.tenant = "a"}, third));
}

TEST_CASE("an empty waiting room takes a request that is larger than it") {
  CHECK(waiting_room().enter("e", {}, job_of(waiting_room::capacity_bytes)));
}

} // namespace
} // namespace troupe::actors
