#include "engine/cpu/system/read_ahead.hpp"

#include <cstddef>
#include <span>
#include <vector>

#include <catch2/catch.hpp>

namespace troupe::engine::cpu {
namespace {

std::size_t steps_left(read_ahead ahead) {
  std::size_t steps = 0;
  while (ahead.advance()) {
    ++steps;
  }
  return steps;
}

TEST_CASE("reading ahead ends at a bound, and starts again only for other memory") {
  const std::vector<std::byte> storage(std::size_t{8} << 20);
  const std::span memory(storage);
  read_ahead ahead;
  CHECK(steps_left(ahead) == 0);

  ahead.aim(memory);
  const std::size_t most = steps_left(ahead);
  REQUIRE(ahead.advance());
  ahead.aim(memory);
  CHECK(steps_left(ahead) == most - 1);
  ahead.aim(memory.last(memory.size() / 2));
  CHECK(steps_left(ahead) == most);
  ahead.aim(memory.last(1));
  CHECK(steps_left(ahead) == 1);
}

} // namespace
} // namespace troupe::engine::cpu
