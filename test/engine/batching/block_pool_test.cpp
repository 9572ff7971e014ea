#include "engine/batching/block_pool.hpp"

#include <vector>

#include <catch2/catch.hpp>

#include "test/support/sequences.hpp"

namespace troupe::engine {
namespace {

using test::joined;
using test::text;
using numbers = std::vector<int>;

numbers numbers_of(std::span<const block_id> blocks) {
  numbers result;
  for (const auto block : blocks) {
    result.push_back(static_cast<int>(block));
  }
  return result;
}

/// Computes the tokens from scratch and lets go. Returns the blocks that they ended up in.
numbers compute(block_pool& pool, const std::vector<token_id>& tokens, const char* scope = "") {
  block_table table;
  REQUIRE(pool.grow(table, tokens.size()));
  pool.publish(table, {scope, tokens});
  auto blocks = numbers_of(table.blocks());
  pool.release(table);
  return blocks;
}

numbers look_up(block_pool& pool, const std::vector<token_id>& tokens, const char* scope = "") {
  block_table table;
  pool.reuse(table, {scope, tokens});
  auto blocks = numbers_of(table.blocks());
  pool.release(table);
  return blocks;
}

TEST_CASE("a hit needs equal tokens, predecessors and scope, even if all hashes collide") {
  const block_hasher colliding = [](std::span<const std::byte>, std::uint64_t) { return 7UL; };
  block_pool pool(8, GENERATE_COPY(block_hasher{hash_block}, block_hasher{colliding}));
  CHECK(compute(pool, joined(text(64, 1), text(100, 2)), "a") == numbers{0, 1, 2});
  CHECK(compute(pool, text(64, 3), "a") == numbers{2});

  CHECK(look_up(pool, joined(text(64, 1), text(200, 2)), "a") == numbers{0, 1});
  CHECK(look_up(pool, joined(text(64, 1), text(63, 2)), "a") == numbers{0});
  CHECK(look_up(pool, joined(text(64, 3), text(64, 2)), "a") == numbers{2});
  CHECK(look_up(pool, joined(text(63, 1), {255}), "a").empty());
  CHECK(look_up(pool, text(64, 2), "a").empty());
  CHECK(look_up(pool, text(64, 1), "b").empty());
}

TEST_CASE("a shared block is held once, until its last holder lets go") {
  block_pool pool(4);
  const auto tokens = text(130, 1);
  block_table first;
  block_table second;
  REQUIRE(pool.grow(first, 130));
  pool.publish(first, {"", tokens});
  pool.reuse(second, {"", tokens});
  REQUIRE(pool.grow(second, 130));
  CHECK(numbers_of(second.blocks()) == numbers{0, 1, 3});
  CHECK(pool.held() == 4);
  pool.release(first);
  CHECK(pool.held() == 3);
  CHECK(pool.cached() == 0);
  pool.release(second);
  CHECK(pool.held() == 0);
  CHECK(pool.cached() == 2);
}

TEST_CASE("a prefix computed twice is kept once") {
  block_pool pool(8);
  compute(pool, text(128, 1));
  CHECK(compute(pool, text(192, 1)) == numbers{0, 1, 4});
  CHECK(pool.cached() == 3);
  CHECK(numbers_of(pool.take_discardable()) == numbers{2, 3});
}

TEST_CASE("growing past the pool changes nothing") {
  block_pool pool(3);
  compute(pool, text(128, 1));
  block_table table;
  CHECK_FALSE(pool.grow(table, 193));
  CHECK(table.blocks().empty());
  CHECK(pool.cached() == 2);
}

TEST_CASE("eviction takes the prefix used longest ago, from its tail") {
  block_pool pool(5);
  compute(pool, text(128, 1));
  compute(pool, text(192, 2));
  look_up(pool, text(128, 1));
  CHECK(compute(pool, text(128, 3)) == numbers{4, 3});
  CHECK(look_up(pool, text(192, 2)) == numbers{2});
  CHECK(look_up(pool, text(128, 1)) == numbers{0, 1});
}

TEST_CASE("blocks with memory are used first, and are named once for discarding") {
  block_pool pool(100);
  block_table table;
  REQUIRE(pool.grow(table, 192));
  pool.release(table);
  CHECK(numbers_of(pool.take_discardable()) == numbers{0, 1, 2});
  CHECK(pool.take_discardable().empty());
  CHECK(compute(pool, text(70, 1)) == numbers{0, 1});
  CHECK(compute(pool, text(10, 2)) == numbers{1});
  CHECK(numbers_of(pool.take_discardable()) == numbers{1});
}

} // namespace
} // namespace troupe::engine
