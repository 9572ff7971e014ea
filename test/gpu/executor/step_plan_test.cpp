#include "engine/cuda/forward/step_plan.hpp"

#include <random>

#include <catch2/catch.hpp>

namespace troupe::engine::cuda {
namespace {

TEST_CASE("a plan has each query once, within the room that its rows are given") {
  std::mt19937 random(GENERATE(range(0, 300)));
  const auto up_to = [&](int most) { return static_cast<int>(random() % most) + 1; };
  const int kv_heads = up_to(8);
  const head_counts shape{kv_heads * up_to(20), kv_heads, 64};
  const std::vector<token_id> tokens(200);
  const std::vector<block_id> blocks(600);
  std::vector<segment> segments(up_to(40));
  for (segment& part : segments) {
    const int count = up_to(2) == 1 ? 1 : up_to(up_to(200));
    part = {static_cast<std::uint32_t>(up_to(up_to(32'000)) - 1), std::span(tokens).first(count),
            blocks};
  }
  step_plan plan(shape, up_to(150));
  plan.describe(segments);

  const step_extent extent = plan.extent();
  CHECK(extent.prompt_tiles <= plan.most_prompt_tiles(extent.rows));
  CHECK(extent.decode_tiles <= plan.decode_extent(extent.rows).decode_tiles);
  std::vector<int> times_seen(extent.rows * shape.group());
  for (const auto* tiles : {&plan.prompt_tiles, &plan.decode_tiles}) {
    for (const attention_tile& tile : *tiles) {
      for (int query = 0; query < tile.queries && tile.piece == 0; ++query) {
        ++times_seen.at(tile.first_query + query);
      }
    }
  }
  CHECK(times_seen == std::vector(times_seen.size(), 1));
}

TEST_CASE("a long context is cut into pieces as long as a short one") {
  const std::vector<token_id> token(1);
  const std::vector<block_id> blocks(100);
  step_plan plan({32, 8, 128}, 132);
  plan.describe(std::vector<segment>{{(96 * 64) - 1, token, blocks}, {100, token, blocks}});
  CHECK(plan.decode_tiles.front().pieces == 48);
  CHECK(plan.decode_tiles.back().pieces == 1);

  SECTION("also under a short prompt") {
    const std::vector<token_id> message(4);
    plan.describe(std::vector<segment>{{(98 * 64) - 4, message, blocks}});
    CHECK(plan.prompt_tiles.empty());
    CHECK(plan.decode_tiles.size() == 49);
  }
}

} // namespace
} // namespace troupe::engine::cuda
