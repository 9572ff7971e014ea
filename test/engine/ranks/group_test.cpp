#include <catch2/catch.hpp>

#include "engine/cpu/cpu_executor.hpp"
#include "test/engine/llm/engine_client.hpp"
#include "test/engine/model/support/scoring.hpp"
#include "test/engine/ranks/local_group.hpp"
#include "test/support/models.hpp"

namespace troupe::engine {
namespace {

replica_spec spec_for(model_source source) {
  return {.source = std::move(source), .grant = {.memory_bytes = 1 << 30}, .kv_blocks = 32};
}

test::local_group on_cpus(const replica_spec& spec, std::uint32_t ranks) {
  return {spec, ranks, cpu::load_cpu_executor};
}

/// Of the token that follows `tokens`, whose first `cached` are in the blocks already.
float score_next(executor& device, std::span<const token_id> tokens, std::uint32_t cached,
                 std::span<const block_id> blocks) {
  const auto row = static_cast<std::uint32_t>(tokens.size() - cached - 1);
  return device.run({{{cached, tokens.subspan(cached), blocks}}, {{.row = row, .given = 7}}})
      .at(0)
      .logprob.value();
}

void copy_block(const pool_memory& from, const pool_memory& to, block_id source, block_id target) {
  std::vector<std::byte> bytes(from.block_bytes);
  if (from.access != nullptr) {
    from.access->read(source, bytes);
  } else {
    std::copy_n(from.start + (static_cast<std::size_t>(source) * bytes.size()), bytes.size(),
                bytes.begin());
  }
  if (to.access != nullptr) {
    to.access->write(target, bytes);
  } else {
    std::ranges::copy(bytes, to.start + (static_cast<std::size_t>(target) * bytes.size()));
  }
}

TEST_CASE("the ranks' shares cover each head and column once") {
  const auto [heads, kv_heads] =
      GENERATE(table<std::uint32_t, std::uint32_t>({{9, 3}, {64, 8}, {28, 4}, {12, 12}, {7, 1}}));
  for (std::uint32_t count = 1; count <= heads; ++count) {
    std::uint32_t next_head = 0;
    std::uint32_t next_column = 0;
    for (std::uint32_t index = 0; index < count; ++index) {
      const head_share share = share_of_heads({index, count}, heads, kv_heads);
      const share_range columns = share_of_columns({index, count}, 1000);
      REQUIRE(share.heads.first == std::exchange(next_head, share.heads.first + share.heads.count));
      REQUIRE(columns.first == std::exchange(next_column, columns.first + columns.count));
      REQUIRE(std::min(share.heads.count, columns.count) > 0);
      REQUIRE(share.kv_heads.first == share.heads.first / (heads / kv_heads));
      REQUIRE(share.kv_heads.first + share.kv_heads.count - 1 ==
              (next_head - 1) / (heads / kv_heads));
    }
    REQUIRE(std::pair(next_head, next_column) == std::pair(heads, 1000U));
  }
}

TEST_CASE("tiny checkpoints agree with transformers on any number of ranks") {
  const std::string name = GENERATE(from_range(test::tiny_fixture_names()));
  const test::fixture reference = test::read_fixture(name);
  replica_spec spec = spec_for(reference.source);
  spec.kv_blocks = 64;
  const replica_facts alone = cpu::load_cpu_executor(spec)->facts();
  for (std::uint32_t ranks = 2; ranks <= std::min(open_checkpoint(spec.source).shape.heads, 3U);
       ++ranks) {
    CAPTURE(name, ranks);
    spec.quantize = ranks == 3 ? quantization::int8 : quantization::none;
    const test::local_group group = on_cpus(spec, ranks);
    test::check_within(test::measure(*group.leader, reference),
                       ranks == 3 ? test::int8_bounds : test::bf16_bounds);
    CHECK(group.leader->facts().weights_id == alone.weights_id);
    CHECK(group.leader->facts().kv_block_bytes == alone.kv_block_bytes);
    CHECK_THAT(group.leader->facts().numerics_id, Catch::EndsWith("-tp" + std::to_string(ranks)));
  }
}

TEST_CASE(
    "two ranks with uneven heads score SmolLM2 as one does, each with a part of the weights") {
  const test::fixture reference = test::read_fixture("real-smollm2");
  replica_spec spec = spec_for(reference.source);
  spec.kv_blocks = 64;
  const test::local_group group = on_cpus(spec, 2);
  const test::deviation found = test::measure(*group.leader, reference);
  test::check_within(found, {.worst = 0.5, .root_mean_square = 0.03});
  CHECK(found.perplexity == Approx(reference.perplexity).epsilon(0.003));
  const auto whole = static_cast<double>(cpu::load_cpu_executor(spec)->facts().weight_bytes);
  CHECK(static_cast<double>(group.leader->facts().weight_bytes) == Approx(whole).epsilon(0.001));
}

TEST_CASE("a group's tokens do not depend on what else is in the batch") {
  test::local_group group = on_cpus(spec_for({test::tiny_model("llama")}), 3);
  test::engine_client client(std::move(group.leader));
  std::vector<sequence_request> requests;
  for (const std::uint32_t length : {200U, 3U, 70U}) {
    requests.push_back({.prompt = test::text(length, length), .sampling = {.seed = length}});
    requests.back().max_tokens = 20;
    requests.back().top_logprobs = 2;
  }
  const std::vector together = client.run_together(requests);
  for (std::size_t index = 0; index < requests.size(); ++index) {
    CHECK(client.run(requests[index]).same_answer(together[index]));
  }
}

TEST_CASE("blocks mean the same to groups of any size") {
  const replica_spec spec = spec_for({test::tiny_model("qwen3-yarn")});
  const auto [senders, receivers] =
      GENERATE(table<std::uint32_t, std::uint32_t>({{1, 2}, {2, 1}, {2, 5}, {5, 3}}));
  const auto load = [&](std::uint32_t ranks, std::optional<test::local_group>& group) {
    return ranks == 1 ? cpu::load_cpu_executor(spec)
                      : std::move(group.emplace(on_cpus(spec, ranks)).leader);
  };
  std::array<std::optional<test::local_group>, 2> groups;
  const auto sender = load(senders, groups[0]);
  const auto receiver = load(receivers, groups[1]);
  const std::vector tokens = test::text(100, 1);
  const std::array from{block_id{3}, block_id{1}};
  const std::array to{block_id{0}, block_id{9}};
  const float expected = score_next(*sender, tokens, 0, from);
  CHECK(score_next(*receiver, tokens, 99, to) != Approx(expected).margin(0.03));
  for (std::size_t index = 0; index < from.size(); ++index) {
    copy_block(sender->pool(), receiver->pool(), from[index], to[index]);
  }
  CHECK(score_next(*receiver, tokens, 99, to) == Approx(expected).margin(0.03));
}

TEST_CASE("a block is whole on every rank once a step without readouts has returned") {
  const test::local_group group = on_cpus(spec_for({test::tiny_model("llama")}), 2);
  const pool_memory pool = group.leader->pool();
  const std::array blocks{block_id{0}};
  std::vector<std::byte> at_once(pool.block_bytes);
  std::vector<std::byte> later(pool.block_bytes);
  for (std::uint32_t round = 0; round < 200; ++round) {
    const std::vector tokens = test::text(64, round);
    group.leader->run({{{0, tokens, blocks}}, {}});
    pool.access->read(blocks[0], at_once);
    score_next(*group.leader, tokens, 0, std::array{block_id{1}});
    pool.access->read(blocks[0], later);
    REQUIRE(at_once == later);
  }
}

TEST_CASE("all ranks hold as many blocks as the one with the least memory") {
  replica_spec spec = spec_for({test::tiny_model("llama")});
  spec.kv_blocks.reset();
  const test::local_group group(spec, 2, [](replica_spec own, rank_group* others) {
    own.grant.memory_bytes = own.own_rank == 1 ? 2 << 20 : 1 << 30;
    return cpu::load_cpu_executor(own, others);
  });
  const replica_facts& facts = group.leader->facts();
  CHECK(facts.kv_blocks * facts.kv_block_bytes / 2 < 2 << 20);
  CHECK(facts.kv_blocks == group.followers.at(0)->facts().kv_blocks);
}

} // namespace
} // namespace troupe::engine
