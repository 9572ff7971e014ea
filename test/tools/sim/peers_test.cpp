#include <algorithm>
#include <utility>

#include <catch2/catch.hpp>

#include "tools/sim/fleet/replica.hpp"
#include "tools/sim/policies/catalog.hpp"
#include "tools/sim/policies/kv_event_index.hpp"

namespace troupe::tools::sim {
namespace {

using namespace std::chrono_literals;
using prompt_tokens = std::vector<engine::token_id>;

/// Each letter is a block.
prompt_tokens blocks(std::string_view letters) {
  prompt_tokens tokens;
  for (const char letter : letters) {
    tokens.insert(tokens.end(), engine::block_tokens, letter);
  }
  return tokens;
}

/// Drives a policy by hand, with replicas that do only what they are told.
class peer_bench final : fleet_port {
public:
  peer_bench(policy_maker* make, std::uint32_t replicas)
      : loads(replicas),
        settings_{.hardware = {.kv_blocks = 100}, .replicas = replicas},
        policy_(make(*this, settings_)) {}

  /// Returns where it went.
  std::size_t route(prompt_tokens prompt) {
    policy_->arrive(engine::sequence_id{places_.size()}, {.prompt = std::move(prompt)}, now_);
    return places_.back();
  }
  std::size_t route(std::string_view letters) { return route(blocks(letters)); }

  void start(std::uint64_t request) {
    policy_->hear(places_.at(request), {{.id = engine::sequence_id{request}, .cached_tokens = 0}},
                  now_);
  }
  void finish(std::uint64_t request) {
    policy_->hear(places_.at(request),
                  {{.id = engine::sequence_id{request}, .end = engine::sequence_end{}}}, now_);
  }
  void finish_latest() { finish(places_.size() - 1); }

  /// Computes them in the pool's first blocks, over whatever was there.
  void compute(std::size_t replica, std::string_view letters) {
    const prompt_tokens tokens = blocks(letters);
    std::vector<engine::block_id> ids;
    ids.reserve(letters.size());
    for (std::uint32_t id = 0; id < letters.size(); ++id) {
      ids.push_back(engine::block_id{id});
    }
    policy_->watch(replica, {.segments = {{.tokens = tokens, .blocks = ids}}});
  }

  /// The loads may have changed, by a step.
  void wait(duration time) {
    policy_->hear(0, {}, now_);
    now_ += time;
    for (auto due = policy_->next_wake(); due && *due <= now_; due = policy_->next_wake()) {
      policy_->wake(*due);
    }
  }

  std::vector<engine::replica_load> loads;

private:
  void send(std::size_t replica, engine::sequence_id /*id*/,
            engine::sequence_request&& /*sequence*/) override {
    places_.push_back(replica);
  }
  void refuse(engine::sequence_id /*id*/) override { FAIL("a peer refuses nothing"); }
  [[nodiscard]] engine::replica_load load(std::size_t replica) const override {
    return loads.at(replica);
  }

  fleet_settings settings_;
  std::unique_ptr<policy> policy_;
  std::vector<std::size_t> places_;
  time_point now_ = dawn;
};

TEST_CASE("round-robin takes the replicas in turn, whatever they are doing") {
  peer_bench peer(make_round_robin, 3);
  for (const std::size_t expected : {0, 1, 2, 0, 1}) {
    CHECK(peer.route("a") == expected);
  }
  peer.finish_latest();
  CHECK(peer.route("a") == 2);
}

TEST_CASE("p2c takes the less busy of two different replicas") {
  peer_bench peer(make_p2c, 3);
  const std::size_t busy = peer.route("a");
  std::vector<int> counts(3);
  for (int turn = 0; turn < 200; ++turn) {
    ++counts.at(peer.route("a"));
    peer.finish_latest();
  }
  CHECK(counts.at(busy) == 0);
  CHECK(counts.at((busy + 1) % 3) > 70);
  CHECK(counts.at((busy + 2) % 3) > 70);
  CHECK(peer_bench(make_p2c, 1).route("a") == 0);
}

TEST_CASE("dynamo weighs a cached prefix against pending prefill and active blocks") {
  peer_bench peer(make_dynamo, 2);
  peer.compute(1, "abcde");
  // 1 + 6 against 6 + 6.
  REQUIRE(peer.route("abcdef") == 1);

  SECTION("blocks that open requests share count once") {
    // 1 + 1 + 7 against 6 + 6.
    CHECK(peer.route("abcdeg") == 1);
  }
  SECTION("an unrelated prompt avoids the work") {
    CHECK(peer.route("xy") == 0);
  }
  SECTION("blocks count until the end") {
    // 1 + 7 against 2 + 2; then 1 + 2.
    CHECK(peer.route("ax") == 0);
    peer.finish_latest();
    peer.finish(0);
    CHECK(peer.route("ax") == 1);
  }
  SECTION("it hears of evictions") {
    peer.finish(0);
    peer.compute(1, "vwxyz");
    CHECK(peer.route("abcdef") == 0);
  }
}

TEST_CASE("dynamo stops counting a prompt as pending at its first token") {
  peer_bench peer(make_dynamo, 2);
  const std::size_t longer = peer.route("abc");
  const std::size_t shorter = peer.route("de");
  REQUIRE(longer != shorter);
  // 3 + 3 against 2 + 2, and then 0 + 3.
  CHECK(peer.route("x") == shorter);
  peer.finish_latest();
  peer.start(0);
  CHECK(peer.route("x") == longer);
}

TEST_CASE("sglang follows a prefix that is over 0.3 of the prompt") {
  peer_bench peer(make_sglang, 2);
  REQUIRE(peer.route("abcd") == 0);
  CHECK(peer.route("abcdvwxyzv") == 0);
  CHECK(peer.route("abcqrstuvw") == 1);
  CHECK(peer.route("abcqrstuvwx") == 1);
}

TEST_CASE("sglang leaves a prefix only when open requests are far apart") {
  peer_bench peer(make_sglang, 2);
  const int others = GENERATE(0, 200);
  // Each has a prefix of its own, and they take turns up to `others`.
  for (int turn = 0; turn < others; ++turn) {
    REQUIRE(peer.route("a") == 0);
    REQUIRE(peer.route("b") == 1);
  }
  // Until it has more than 64 more, and more than 1.5 times as many.
  for (int turn = 0; turn <= std::max(64, others / 2); ++turn) {
    REQUIRE(peer.route("a") == 0);
  }
  CHECK(peer.route("a") == 1);
}

TEST_CASE("llm-d adds up prefix, queue and free KV with weights of 3, 2 and 2") {
  peer_bench peer(make_llm_d, 2);
  peer.compute(1, "abc");

  SECTION("three quarters of a prompt outweigh the longest queue, and a half does not") {
    peer.loads[1].waiting = 1;
    peer.wait(50ms);
    CHECK(peer.route("abcx") == 1);
    CHECK(peer.route("abyz") == 0);
  }
  SECTION("half a prompt is worth three quarters of the pool") {
    const auto [held, expected] = GENERATE(std::pair(74U, 1U), std::pair(76U, 0U));
    peer.loads[1].kv_blocks_held = held;
    peer.wait(50ms);
    CHECK(peer.route("abyz") == expected);
  }
  SECTION("loads are known only once they have been scraped") {
    peer.loads[1].waiting = 1;
    CHECK(peer.route("axyz") == 1);
    peer.wait(50ms);
    CHECK(peer.route("auvw") == 0);
  }
  SECTION("a routed prompt counts as cached for two seconds") {
    peer.loads[1].waiting = 1;
    peer.wait(50ms);
    REQUIRE(peer.route("xyz") == 0);
    std::swap(peer.loads[0], peer.loads[1]);
    peer.wait(1s);
    CHECK(peer.route("xyz") == 0);
    peer.wait(2s);
    CHECK(peer.route("xyz") == 1);
  }
}

TEST_CASE("KV events foretell what the real pool will find, through chunks and evictions") {
  replica engine(
      {.costs = {.step_seconds = 1, .step_tokens = 100}, .kv_blocks = 8, .max_context = 512});
  const std::vector<std::uint32_t> answer_tokens{3};
  kv_event_index index;
  std::uint64_t id = 0;
  std::vector<std::size_t> found;
  for (const char* letters : {"abcd", "abxy", "abcd", "pqrs", "abcd", "mnopqrs", "abcd"}) {
    prompt_tokens prompt = blocks(letters);
    prompt.push_back('.');
    const std::size_t foretold = index.blocks().match(chain_of(prompt));
    REQUIRE_FALSE(engine.submit(engine::sequence_id{id++}, {.prompt = prompt, .max_tokens = 3}));
    while (engine.begin_step()) {
      index.watch(engine.batch());
      for (const auto& update : engine.end_step(model(answer_tokens))) {
        if (update.cached_tokens) {
          found.push_back(*update.cached_tokens / engine::block_tokens);
        }
      }
    }
    CHECK(foretold == found.back());
    CHECK(index.blocks().size() == engine.load().kv_blocks_cached);
  }
  CHECK(found == std::vector<std::size_t>{0, 2, 4, 0, 3, 0, 0});
}

} // namespace
} // namespace troupe::tools::sim
