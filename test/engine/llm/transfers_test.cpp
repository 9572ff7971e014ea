#include <array>
#include <random>

#include <catch2/catch.hpp>

#include "test/engine/llm/engine_pair.hpp"

namespace troupe::engine {
namespace {

using namespace std::chrono_literals;
using test::engine_pair;
using test::text;
using test::toy_executor;

constexpr std::uint64_t toy_block_bytes = 512;

sequence_request from_sender(const engine_pair& pair, sequence_request request,
                             transfer_purpose purpose = transfer_purpose::prefill) {
  request.source = pair.sender.as_source(purpose);
  if (purpose == transfer_purpose::migration) {
    request.source->least_tokens = 1;
  }
  return request;
}

bool answers(engine_pair& pair, sequence_id id, const sequence_request& request) {
  return pair.finish(pair.receiver, id).same_answer(toy_executor::expected(request));
}

TEST_CASE("a split prompt is computed by the sender, up to its last token") {
  const std::size_t length = GENERATE(65, 128, 129, 130, 700);
  engine_pair pair;
  const auto request = from_sender(pair, {.prompt = text(length, 1), .max_tokens = 5});
  const auto id = pair.receiver.submit(request);
  CHECK(answers(pair, id, request));
  CHECK(pair.sender.computed_tokens == length - 1);
  CHECK(pair.receiver.computed_tokens == 5);
  CHECK(pair.receiver.outcomes[id].cached_tokens == 0);
  CHECK(pair.receiver.fetched[id].bytes == blocks_for(length - 1) * toy_block_bytes);
  CHECK(pair.holds_nothing());
  CHECK(pair.sender.kv.transfers.at(0).id == pair.receiver.kv.transfers.at(0).id);
  CHECK(pair.sender.kv.links.at(0).bytes_sent == pair.receiver.kv.links.at(0).bytes_received);
}

TEST_CASE("a guaranteed prompt keeps its rank at the sender, and waits for no other's fetch") {
  engine_pair pair(128);
  const auto flood = pair.sender.submit({.prompt = text(4000, 2), .max_tokens = 1});
  pair.receiver.submit(from_sender(pair, {.prompt = text(300, 1), .max_tokens = 1}));
  pair.run_for(engine_pair::step_time);
  const auto request =
      from_sender(pair, {.prompt = text(300, 1), .max_tokens = 2, .is_guaranteed = true});
  const auto id = pair.receiver.submit(request);
  CHECK(answers(pair, id, request));
  CHECK(pair.receiver.fetched[id].bytes > 0);
  CHECK_FALSE(pair.sender.outcomes.contains(flood));
}

TEST_CASE("a best-effort fetch gives up its room to a guaranteed sequence") {
  engine_pair pair(12);
  pair.sender.freeze();
  const auto parked = from_sender(pair, {.prompt = text(600, 1), .max_tokens = 2});
  const auto parked_id = pair.receiver.submit(parked);
  REQUIRE(pair.run_until([&] { return pair.receiver.load.kv_blocks_inbound == 10; }));
  const transfer_time start = pair.now;
  const sequence_request urgent{.prompt = text(400, 2), .max_tokens = 2, .is_guaranteed = true};
  CHECK(answers(pair, pair.receiver.submit(urgent), urgent));
  CHECK(pair.now - start < 200ms);
  CHECK(answers(pair, parked_id, parked));
  CHECK(pair.receiver.fetched[parked_id].error == "a guaranteed request needed its room");
  CHECK_FALSE(pair.receiver.kv.links.at(0).error);
}

TEST_CASE("blocks leave while later chunks are computed, and each has one owner") {
  engine_pair pair;
  pair.receiver.submit(from_sender(pair, {.prompt = text(641, 1), .max_tokens = 1}));
  pair.sender.on_stage = [&](transfer_stage stage) {
    if (stage == transfer_stage::sending) {
      CHECK(pair.sender.computed_tokens == engine_pair::step_tokens);
    }
  };
  REQUIRE(pair.run_until([&] { return pair.sender.computed_tokens > 0; }));
  CHECK(pair.receiver.load.kv_blocks_held == 10);
  CHECK(pair.receiver.load.kv_blocks_inbound == 10);
  CHECK(pair.sender.load.prompt_tokens == 640 - engine_pair::step_tokens);
  REQUIRE(pair.run_until([&] { return pair.sender.computed_tokens == 640; }));
  CHECK(pair.sender.load.kv_blocks_outbound == 10);
}

TEST_CASE("what the receiver has cached is not sent, and what either has counts as cached") {
  engine_pair pair;
  pair.finish(pair.receiver, pair.receiver.submit({.prompt = text(130, 1)}));
  pair.finish(pair.sender, pair.sender.submit({.prompt = text(200, 1)}));
  const auto request = from_sender(pair, {.prompt = text(300, 1), .max_tokens = 2});
  const auto id = pair.receiver.submit(request);
  CHECK(answers(pair, id, request));
  CHECK(pair.receiver.fetched[id].bytes == 3 * toy_block_bytes);
  CHECK(pair.receiver.outcomes[id].cached_tokens == 192);

  const auto again = pair.receiver.submit(request);
  CHECK(answers(pair, again, request));
  CHECK(pair.receiver.fetched.at(again) == fetch_result{});
}

TEST_CASE("a prefix is pulled as far as the sender has it") {
  engine_pair pair;
  pair.finish(pair.sender, pair.sender.submit({.prompt = text(200, 1)}));
  const auto request =
      from_sender(pair, {.prompt = text(300, 1), .max_tokens = 1}, transfer_purpose::prefix);
  CHECK(answers(pair, pair.receiver.submit(request), request));
  CHECK(pair.sender.computed_tokens == 200);
  CHECK(pair.receiver.computed_tokens == 300 - 192);
}

TEST_CASE("no block crosses from another cache scope") {
  engine_pair pair;
  pair.sender.submit({.prompt = text(200, 1), .max_tokens = 100, .cache_scope = "theirs"});
  pair.run_for(100ms);
  const auto id = pair.receiver.submit(
      from_sender(pair, {.prompt = text(200, 1), .max_tokens = 1}, transfer_purpose::migration));
  pair.finish(pair.receiver, id);
  CHECK(pair.receiver.fetched[id].bytes == 0);
}

TEST_CASE("choices fetch their prompt once, and hold up no other request") {
  engine_pair pair;
  std::vector<sequence_request> choices;
  for (std::uint32_t choice = 0; choice < 3; ++choice) {
    choices.push_back(from_sender(
        pair, {.prompt = text(700, 1), .sampling = {.choice = choice}, .max_tokens = 3}));
    pair.receiver.submit(choices.back());
  }
  pair.finish(pair.receiver, pair.receiver.submit({.prompt = text(70, 1), .max_tokens = 1}));
  CHECK(pair.receiver.fetched.empty());
  for (std::uint64_t choice = 0; choice < choices.size(); ++choice) {
    CHECK(answers(pair, sequence_id{choice}, choices[choice]));
  }
  CHECK(pair.receiver.kv.transfers.size() == 1);
}

TEST_CASE("a stream moves with all of its blocks while the sender runs on") {
  engine_pair pair;
  const sequence_request whole{.prompt = text(300, 1), .max_tokens = 200};
  const auto first = pair.sender.submit(whole);
  const auto rest = [&](transfer_purpose purpose) {
    sequence_request request = from_sender(pair, whole, purpose);
    request.generated = pair.sender.outcomes[first].ids();
    return request;
  };
  pair.run_for(400ms);
  const auto copy = pair.receiver.submit(rest(transfer_purpose::precopy));
  pair.run_for(400ms);
  CHECK(pair.receiver.fetched.at(copy).bytes == 4 * toy_block_bytes);
  CHECK(pair.receiver.load == replica_load{.running = 1, .kv_blocks_held = 4});
  const sequence_request moved = rest(transfer_purpose::migration);
  const auto second = pair.receiver.submit(moved);
  pair.receiver.take(cancel_order{copy});
  CHECK(answers(pair, second, moved));
  CHECK(pair.receiver.fetched[second].bytes == 2 * toy_block_bytes);
  CHECK(pair.receiver.computed_tokens == 200 - moved.generated.size());
}

TEST_CASE("a precopy keeps its room, and one that finds none is refused at once") {
  engine_pair pair(8);
  const auto copy = [&](std::uint32_t seed) {
    return pair.receiver.submit(from_sender(pair, {.prompt = text(300, seed), .max_tokens = 99},
                                            transfer_purpose::precopy));
  };
  pair.sender.submit({.prompt = text(300, 1), .max_tokens = 99});
  pair.run_for(100ms);
  copy(1);
  pair.run_for(100ms);
  CHECK(pair.finish(pair.receiver, copy(2)).ended_by(finish_reason::overloaded));
  CHECK(pair.receiver.load.kv_blocks_held == 4);
}

TEST_CASE("a receiver computes by itself once a live sender has kept it waiting too long") {
  engine_pair pair(12);
  pair.sender.submit({.prompt = text(300, 2), .max_tokens = 400});
  auto request = from_sender(pair, {.prompt = text(600, 1), .max_tokens = 1});
  request.source->patience = 5s;
  const auto id = pair.receiver.submit(request);
  CHECK(answers(pair, id, request));
  CHECK(pair.receiver.fetched[id].error == "the sender computed no block for 5 s");
  CHECK(pair.sender.load.waiting == 0);
  CHECK_FALSE(pair.receiver.kv.links.at(0).error);
  CHECK_FALSE(pair.sender.kv.links.at(0).error);
}

TEST_CASE("the handshake refuses other weights") {
  engine_pair pair(32, "other");
  const auto request = from_sender(pair, {.prompt = text(300, 1), .max_tokens = 2});
  const auto id = pair.receiver.submit(request);
  CHECK(answers(pair, id, request));
  CHECK(pair.receiver.fetched[id].error ==
        "the sender's weights id is same, but the receiver's is other");
  CHECK(pair.sender.computed_tokens == 0);
  CHECK(pair.receiver.kv.links.at(0).error);
  pair.run_for(link_memory + 1s);
  CHECK_FALSE(pair.receiver.kv.links.at(0).error);
}

TEST_CASE("a long wait in the sender's queue is no failure") {
  engine_pair pair(12);
  pair.sender.submit({.prompt = text(300, 2), .max_tokens = 400});
  const auto request = from_sender(pair, {.prompt = text(600, 1), .max_tokens = 1});
  const auto id = pair.receiver.submit(request);
  CHECK(answers(pair, id, request));
  CHECK(pair.now > transfer_time() + (2 * transfer_lease));
  CHECK(pair.receiver.computed_tokens == 1);
}

TEST_CASE("after a freeze in mid-transfer the receiver computes only what was not sealed") {
  engine_pair pair;
  const auto request = from_sender(pair, {.prompt = text(700, 1), .max_tokens = 1});
  const auto id = pair.receiver.submit(request);
  REQUIRE(pair.run_until([&] { return pair.sender.computed_tokens == 256; }));
  pair.sender.freeze();
  CHECK(answers(pair, id, request));
  CHECK(pair.receiver.fetched[id].error == "the sender was silent for 3 s");
  CHECK(pair.receiver.computed_tokens == 700 - 128);
  pair.sender.thaw();
  CHECK(pair.run_until([&] { return pair.holds_nothing(); }, 10s));
}

TEST_CASE("blocks that were read after the sender reused them are never trusted") {
  engine_pair pair(8);
  pair.finish(pair.sender, pair.sender.submit({.prompt = text(400, 1)}));
  pair.sender.on_stage = [&](transfer_stage /*stage*/) { pair.receiver.freeze(); };
  const auto request =
      from_sender(pair, {.prompt = text(400, 1), .max_tokens = 3}, transfer_purpose::prefix);
  const auto id = pair.receiver.submit(request);
  pair.run_for(10ms);
  pair.finish(pair.sender, pair.sender.submit({.prompt = text(500, 2), .max_tokens = 1}));
  CHECK(pair.now >= transfer_time() + transfer_lease);
  pair.receiver.thaw();
  CHECK(answers(pair, id, request));
  CHECK(pair.receiver.fetched[id].bytes > 0);
  CHECK(pair.receiver.computed_tokens == 402);
}

TEST_CASE("a cancelled transfer keeps its blocks until no write can reach them") {
  engine_pair pair(8);
  pair.finish(pair.sender, pair.sender.submit({.prompt = text(500, 1)}));
  const auto cancelled = pair.receiver.submit(
      from_sender(pair, {.prompt = text(500, 1), .max_tokens = 1}, transfer_purpose::prefix));
  const sequence_request next{.prompt = text(500, 2), .max_tokens = 9};
  pair.receiver.on_stage = [&](transfer_stage stage) {
    if (stage == transfer_stage::receiving) {
      pair.receiver.take(cancel_order{cancelled});
      pair.receiver.submit(next);
    }
  };
  REQUIRE(pair.run_until([&] { return pair.receiver.load.transfers == 1; }));
  REQUIRE(pair.run_until([&] { return pair.receiver.load.running == 0; }));
  CHECK(pair.receiver.load.kv_blocks_inbound == 8);
  CHECK(answers(pair, sequence_id{1}, next));
  CHECK(pair.sender.kv.transfers.at(0).state == transfer_state::cancelled);
  CHECK(pair.holds_nothing());
}

TEST_CASE("in tight pools, any mix of transfers, freezes and cancellations changes no answer") {
  const std::uint32_t seed = GENERATE(range(0U, 300U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto below = [&](std::uint32_t limit) {
    return static_cast<std::uint32_t>(random() % limit);
  };
  engine_pair pair(8 + below(8));
  const std::array sides{&pair.sender, &pair.receiver};
  std::map<std::pair<engine_pair::side*, sequence_id>, sequence_request> wanted;
  for (int round = 0; round < 30; ++round) {
    const std::uint32_t own = below(2);
    engine_pair::side* side = sides.at(own);
    sequence_request request{.prompt = text(1 + below(400), below(3)),
                             .sampling = {.choice = below(2)},
                             .max_tokens = below(100),
                             .score_prompt = below(10) == 0,
                             .priority = static_cast<std::int32_t>(below(3))};
    if (below(4) > 0) {
      constexpr std::array purposes{transfer_purpose::prefill, transfer_purpose::prefix,
                                    transfer_purpose::migration};
      request.source = sides.at(1 - own)->as_source(purposes.at(below(3)));
    }
    const auto id = side->submit(request);
    pair.run_for(std::chrono::milliseconds(below(60)));
    if (below(5) == 0) {
      side->take(cancel_order{id});
    } else {
      wanted[{side, id}] = request;
    }
    if (below(10) == 0) {
      side->freeze();
      pair.run_for(std::chrono::milliseconds(below(6000)));
      side->thaw();
    }
  }
  for (const auto& [where, request] : wanted) {
    REQUIRE(pair.finish(*where.first, where.second).same_answer(toy_executor::expected(request)));
  }
  CHECK(pair.run_until([&] { return pair.holds_nothing(); }, 10s));
}

} // namespace
} // namespace troupe::engine
