#include "engine/batching/scheduler.hpp"

#include <algorithm>
#include <random>
#include <set>
#include <string>

#include <catch2/catch.hpp>

#include "test/engine/batching/rig.hpp"

namespace troupe::engine {
namespace {

using test::joined;
using test::rig;
using test::text;

void check_all_answered(rig& run) {
  run.drain();
  for (const auto& [id, request] : run.requests) {
    CAPTURE(id);
    CHECK(run.answered_as_alone(id));
  }
  CHECK(run.scheduler.load().kv_blocks_held == 0);
}

TEST_CASE("a probe passes a full queue and a full pool, and leaves no trace") {
  rig run({.kv_blocks = 2, .step_tokens = 200, .max_waiting = 1});
  run.submit(1, {.prompt = text(120, 1), .max_tokens = 5});
  run.step();
  run.submit(2, {.prompt = text(120, 2), .max_tokens = 5});
  const auto probe = [&](int id) {
    run.outcomes[id] = {};
    run.scheduler.probe(sequence_id(id));
    return run.step();
  };
  CHECK(probe(3) == "0+1 120+1 -> 0 1");
  CHECK(
      run.outcomes[3].same_answer(test::toy_executor::expected({.prompt = {0}, .max_tokens = 1})));
  CHECK(run.scheduler.load() ==
        replica_load{
            .running = 1, .waiting = 1, .kv_blocks_held = 2, .steps = 2, .prompt_tokens = 120});
  check_all_answered(run);

  const replica_load idle = run.scheduler.load();
  CHECK(probe(4) == "0+1 -> 0");
  CHECK(run.scheduler.load() == idle);
  CHECK(run.scheduler.idle());
}

TEST_CASE("prompts are served in order, in chunks, behind the decodes") {
  rig run({.kv_blocks = 20, .step_tokens = 100});
  run.submit(1, {.prompt = text(150, 1), .max_tokens = 3});
  run.submit(2, {.prompt = text(200, 2), .max_tokens = 2});
  run.submit(3, {.prompt = text(10, 3), .max_tokens = 1});
  CHECK(run.step() == "0+100 ->");
  CHECK(run.scheduler.load() ==
        replica_load{
            .running = 1, .waiting = 2, .kv_blocks_held = 3, .steps = 1, .prompt_tokens = 260});
  CHECK(run.step() == "100+50 0+50 -> 1");
  CHECK(run.step() == "150+1 50+99 -> 1");
  CHECK(run.step() == "151+1 149+51 0+10 -> 1 2 3");
  CHECK(run.step() == "200+1 -> 2");
  CHECK(run.scheduler.load() == replica_load{.kv_blocks_cached = 5, .steps = 5});
  check_all_answered(run);
}

TEST_CASE("a cached prefix is skipped, short of the last token and within its scope") {
  rig run({.kv_blocks = 20, .step_tokens = 200});
  run.submit(1, {.prompt = text(128, 1), .max_tokens = 1});
  CHECK(run.step() == "0+128 -> 1");
  run.submit(2, {.prompt = text(128, 1), .max_tokens = 1});
  run.submit(3, {.prompt = text(129, 1), .max_tokens = 1});
  run.submit(4, {.prompt = text(129, 1), .max_tokens = 1, .cache_scope = "other"});
  CHECK(run.step() == "128+1 64+64 0+129 -> 3 2 4");
  CHECK(run.outcomes[1].cached_tokens == 0U);
  CHECK(run.outcomes[2].cached_tokens == 64U);
  CHECK(run.outcomes[3].cached_tokens == 128U);
  CHECK(run.outcomes[4].cached_tokens == 0U);
  check_all_answered(run);
}

TEST_CASE("a chat's next turn finds the last answer cached") {
  rig run({.kv_blocks = 20, .step_tokens = 100});
  run.submit(1, {.prompt = text(30, 1), .max_tokens = 110});
  run.drain();
  run.submit(2, {.prompt = joined(text(30, 1), run.outcomes[1].ids()), .max_tokens = 5});
  CHECK(run.step() == "128+12 -> 2");
  check_all_answered(run);
}

TEST_CASE("four choices compute their prompt once") {
  rig run({.kv_blocks = 20, .step_tokens = 512});
  for (std::uint32_t choice = 0; choice < 4; ++choice) {
    run.submit(static_cast<int>(choice),
               {.prompt = text(200, 1), .sampling = {.choice = choice}, .max_tokens = 9});
  }
  CHECK(run.step() == "0+200 -> 0");
  CHECK(run.step() == "200+1 192+8 192+8 192+8 -> 0 1 2 3");
  CHECK(run.scheduler.load().kv_blocks_held == 3 + 4);
  check_all_answered(run);
}

TEST_CASE("a sequence waiting for a prefix takes it over from one that is cancelled") {
  rig run({.kv_blocks = 20, .step_tokens = 100});
  run.submit(1, {.prompt = text(200, 1), .max_tokens = 1});
  run.submit(2, {.prompt = text(200, 1), .max_tokens = 1});
  CHECK(run.step() == "0+100 ->");
  run.cancel(1);
  CHECK(run.step() == "64+100 ->");
  run.drain();
  CHECK(run.answered_as_alone(2));
}

TEST_CASE("a better priority overtakes a prompt, and both share the work") {
  rig run({.kv_blocks = 20, .step_tokens = 128});
  run.submit(1, {.prompt = text(400, 1), .max_tokens = 1});
  CHECK(run.step() == "0+128 ->");
  run.submit(2, {.prompt = text(330, 1), .max_tokens = 1, .priority = -1});
  CHECK(run.step() == "128+128 ->");
  CHECK(run.step() == "256+74 -> 2");
  CHECK(run.step() == "320+80 -> 1");
  check_all_answered(run);
}

TEST_CASE("a better priority preempts for blocks or for a place; an equal one waits") {
  const auto limits =
      GENERATE(scheduler_limits{.kv_blocks = 4, .step_tokens = 256},
               scheduler_limits{.kv_blocks = 99, .step_tokens = 256, .max_running = 1});
  rig run(limits);
  run.submit(1, {.prompt = text(150, 1), .max_tokens = 20});
  run.submit(2, {.prompt = text(100, 2), .max_tokens = 1});
  CHECK(run.step() == "0+150 -> 1");
  CHECK(run.step() == "150+1 -> 1");
  run.submit(3, {.prompt = text(100, 3), .max_tokens = 1, .priority = -1});
  CHECK(run.step() == "0+100 -> 3");
  CHECK(run.step() == "128+24 -> 1");
  check_all_answered(run);
  CHECK(run.scheduler.load().preemptions == 1);
  CHECK(run.outcomes[1].cached_tokens == 0U);
}

TEST_CASE("a resumed sequence is admitted before new ones, but preempts none") {
  rig run({.kv_blocks = 99, .step_tokens = 256, .max_running = 1});
  run.submit(1, {.prompt = text(10, 1), .max_tokens = 2});
  run.submit(2, {.prompt = text(20, 2), .max_tokens = 1});
  CHECK(run.step() == "0+10 -> 1");
  run.submit(3, {.prompt = text(30, 3), .generated = {5}, .max_tokens = 2});
  CHECK(run.step() == "10+1 -> 1");
  CHECK(run.step() == "0+31 -> 3");
  CHECK(run.step() == "0+20 -> 2");
}

TEST_CASE("nothing is preempted for a sequence that would still not fit") {
  rig run({.kv_blocks = 6, .step_tokens = 512});
  run.submit(1, {.prompt = text(200, 1), .max_tokens = 20});
  run.submit(2, {.prompt = text(10, 2), .max_tokens = 10, .priority = 5});
  CHECK(run.step() == "0+200 0+10 -> 1 2");
  run.submit(3, {.prompt = text(150, 3), .max_tokens = 1});
  check_all_answered(run);
  CHECK(run.scheduler.load().preemptions == 0);
}

TEST_CASE("a prompt waits until all of it fits, and smaller ones do not pass it") {
  rig run({.kv_blocks = 6, .step_tokens = 100});
  run.submit(1, {.prompt = text(70, 1), .max_tokens = 2});
  run.submit(2, {.prompt = text(300, 2), .max_tokens = 1});
  run.submit(3, {.prompt = text(5, 3), .max_tokens = 1});
  CHECK(run.step() == "0+70 -> 1");
  CHECK(run.step() == "70+1 -> 1");
  CHECK(run.step() == "0+100 ->");
  check_all_answered(run);
  CHECK(run.scheduler.load().preemptions == 0);
}

TEST_CASE("sequences that may each fill the pool start together, and cause no storm") {
  rig run({.kv_blocks = 8, .step_tokens = 256});
  for (int id = 1; id <= 4; ++id) {
    run.submit(id, {.prompt = text(12, static_cast<std::uint32_t>(id)), .max_tokens = 500});
  }
  CHECK(run.step() == "0+12 0+12 0+12 0+12 -> 1 2 3 4");
  check_all_answered(run);
  CHECK(run.scheduler.load().preemptions <= 6);
  CHECK(run.computed_tokens < 4 * 512 * 3 / 2);
}

TEST_CASE("a cached prompt is scored in full") {
  rig run({.kv_blocks = 20, .step_tokens = 100});
  for (int id = 1; id <= 2; ++id) {
    run.submit(id, {.prompt = text(150, 1), .max_tokens = 0, .score_prompt = true});
    CHECK(run.step() == "0+100 ->");
    CHECK(run.step() == "100+50 ->");
    CHECK(run.outcomes[id].prompt_scores.size() == 149);
    CHECK(run.outcomes[id].ended_by(finish_reason::length));
  }
  check_all_answered(run);
}

TEST_CASE("a preempted prompt is scored once") {
  rig run({.kv_blocks = 4, .step_tokens = 100});
  run.submit(1, {.prompt = text(250, 1), .max_tokens = 2, .score_prompt = true});
  run.step();
  run.submit(2, {.prompt = text(250, 2), .max_tokens = 2, .priority = -1});
  check_all_answered(run);
  CHECK(run.scheduler.load().preemptions == 1);
  CHECK(run.scored_tokens == 249);
}

TEST_CASE("a resumed sequence goes on after its output, or ends at once if that is whole") {
  rig run({.kv_blocks = 20, .step_tokens = 100});
  run.submit(1, {.prompt = text(20, 1), .max_tokens = 6});
  run.drain();
  const auto ids = run.outcomes[1].ids();
  run.submit(2, {.prompt = text(20, 1), .generated = ids, .max_tokens = 6});
  run.submit(3, {.prompt = text(20, 1), .generated = {7}, .max_tokens = 6, .end_tokens = {7}});
  CHECK(run.scheduler.idle());
  CHECK(run.outcomes[2].ended_by(finish_reason::length));
  CHECK(run.outcomes[3].ended_by(finish_reason::end_token));
  run.submit(4, {.prompt = text(20, 1), .generated = {ids[0], ids[1]}, .max_tokens = 6});
  run.drain();
  CHECK(joined({ids[0], ids[1]}, run.outcomes[4].ids()) == ids);
}

TEST_CASE("an end token ends the output, but not the prompt") {
  rig run({.kv_blocks = 20, .step_tokens = 100});
  const auto ids = test::toy_executor::expected({.prompt = {9}, .max_tokens = 3}).ids();
  run.submit(1, {.prompt = {9}, .max_tokens = 50, .end_tokens = {9, ids[2]}});
  run.drain();
  CHECK(run.outcomes[1].ids() == ids);
  CHECK(run.outcomes[1].ended_by(finish_reason::end_token));
}

TEST_CASE("what can never run is refused at once, with the numbers") {
  const auto [request, detail] = GENERATE(table<sequence_request, std::string>({
      {{.max_tokens = 1}, "the prompt has 0 tokens"},
      {{.prompt = text(990, 1), .max_tokens = 11}, "make 1001, but the context holds 1000"},
      {{.prompt = {1}, .max_tokens = 0xFFFFFFFF}, "make 4294967296, but the context holds"},
      {{.prompt = text(257, 1)}, "make 257, but the KV pool holds 256"},
      {{.prompt = {1}, .generated = text(300, 1)}, "make 301, but the KV pool holds 256"},
      {{.prompt = {1, 256}},
       "the prompt has the token id 256, but this model's ids run from 0 to 255"},
      {{.prompt = {1}, .generated = {-1}}, "the output so far has the token id -1"},
      {{.prompt = {1}, .sampling = {.logit_bias = {{.token = 999}}}},
       "logit_bias has the token id 999"},
  }));
  rig run({.max_context = 1000, .kv_blocks = 4, .step_tokens = 100});
  run.submit(1, request);
  CHECK(run.outcomes[1].ended_by(finish_reason::invalid));
  CHECK_THAT(run.outcomes[1].end.value_or(sequence_end{}).detail, Catch::Contains(detail));
  CHECK(run.scheduler.idle());
}

TEST_CASE("a full queue refuses its last in rank") {
  rig run({.kv_blocks = 20, .step_tokens = 100, .max_waiting = 2});
  for (int id = 1; id <= 3; ++id) {
    run.submit(id, {.prompt = {1}, .max_tokens = 1});
  }
  CHECK(run.outcomes[3].end ==
        sequence_end{finish_reason::overloaded,
                     "2 sequences are waiting, and the limit is 2; try again shortly"});
  run.submit(4, {.prompt = {1}, .max_tokens = 1, .priority = -1});
  CHECK(run.outcomes[2].ended_by(finish_reason::overloaded));
  CHECK(run.step() == "0+1 0+1 -> 4 1");
}

TEST_CASE("cancelling frees a sequence that is queued, in prefill or in decode") {
  rig run({.kv_blocks = 20, .step_tokens = 100});
  run.submit(1, {.prompt = text(10, 1), .max_tokens = 50});
  run.submit(2, {.prompt = text(300, 2), .max_tokens = 50});
  run.submit(3, {.prompt = text(10, 3), .max_tokens = 50});
  CHECK(run.step() == "0+10 0+90 -> 1");
  for (const int id : {1, 2, 3, 3, 99}) {
    run.cancel(id);
  }
  CHECK(run.scheduler.load() == replica_load{.kv_blocks_cached = 1, .steps = 1});
}

TEST_CASE("a sequence cancelled during a step keeps its blocks until that ends") {
  rig run({.kv_blocks = 20, .step_tokens = 100});
  run.submit(1, {.prompt = text(10, 1), .max_tokens = 50});
  run.submit(2, {.prompt = text(10, 2), .max_tokens = 1});
  const auto& batch = run.scheduler.schedule();
  run.cancel(1);
  CHECK(run.scheduler.load().kv_blocks_held == 2);
  run.finish_step(batch);
  CHECK(run.outcomes[1].tokens.empty());
  CHECK(run.answered_as_alone(2));
  CHECK(run.scheduler.load() == replica_load{.steps = 1});
}

/// Prompts branch off a few common texts, often at the edge of a block.
sequence_request random_request(std::mt19937& random, std::uint32_t context) {
  const auto below = [&](std::size_t bound) {
    return static_cast<std::uint32_t>(random() % bound);
  };
  const auto length = [&] { return below(2) == 0 ? below(200) : below(4) * 64 + below(2); };
  sequence_request request;
  request.prompt = text(std::max(length(), 1U), below(3));
  if (below(2) == 0) {
    request.prompt = joined(request.prompt, text(length(), below(3)));
  }
  request.prompt.resize(std::min<std::size_t>(request.prompt.size(), context));
  request.max_tokens = std::min<std::size_t>(length(), context - request.prompt.size());
  request.generated = text(below(6) == 0 ? below(request.max_tokens + 1) : 0, 9);
  request.end_tokens = text(below(3), below(100));
  request.sampling.choice = below(2);
  request.score_prompt = below(5) == 0;
  request.priority = below(3) == 0 ? static_cast<std::int32_t>(below(5)) - 2 : 0;
  request.cache_scope = below(5) == 0 ? "other" : "";
  request.is_guaranteed = below(6) == 0;
  return request;
}

TEST_CASE("under any load each sequence ends once, as it would alone, and frees its blocks") {
  const auto seed = GENERATE(range(0U, 200U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto below = [&](std::size_t bound) {
    return static_cast<std::uint32_t>(random() % bound);
  };
  scheduler_limits limits{.kv_blocks = 1 + below(20), .step_tokens = 2 + below(200)};
  limits.max_running = 1 + below(std::min(limits.step_tokens - 1, 12U));
  limits.max_waiting = 1 + below(30);
  rig run(limits);

  std::set<int> cancelled;
  const auto cancel_one = [&] {
    const auto id = static_cast<int>(below(run.requests.size()));
    run.cancel(id);
    cancelled.insert(id);
  };
  const auto patience = 1 + below(30);
  for (int id = 0; id < 30; ++id) {
    run.submit(id, random_request(random, limits.kv_blocks * block_tokens));
    for (auto steps = below(patience); steps > 0 && !run.scheduler.idle(); --steps) {
      const auto& batch = run.scheduler.schedule();
      if (below(100) == 0) {
        cancel_one();
      }
      if (below(20) == 0) {
        run.device.run(batch);
        run.scheduler.take_back();
      } else {
        run.finish_step(batch);
      }
      const auto load = run.scheduler.load();
      REQUIRE(load.running <= limits.max_running);
      REQUIRE(load.running + load.waiting <= limits.max_running + limits.max_waiting);
      REQUIRE(load.kv_blocks_held + load.kv_blocks_cached <= limits.kv_blocks);
    }
    if (below(8) == 0) {
      cancel_one();
    }
    if (below(4) == 0) {
      run.device.discard(run.scheduler.take_discardable());
    }
  }
  run.drain();

  CHECK(run.scheduler.load().kv_blocks_held == 0);
  for (const auto& [id, got] : run.outcomes) {
    CAPTURE(id);
    if (got.ended_by(finish_reason::overloaded)) {
      CHECK(got.tokens.empty());
    } else if (got.end || !cancelled.contains(id)) {
      CHECK(run.answered_as_alone(id));
    } else {
      auto expected = test::toy_executor::expected(run.requests[id]).tokens;
      expected.resize(got.tokens.size());
      CHECK(got.tokens == expected);
    }
  }
}

TEST_CASE("at one priority, no admission is followed by a preemption within a block of steps") {
  const auto seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  rig run({.kv_blocks = 10, .step_tokens = 100});
  for (int id = 0; id < 20; ++id) {
    run.submit(id, {.prompt = text(1 + random() % 100, random() % 5),
                    .max_tokens = static_cast<std::uint32_t>(random() % 400)});
  }
  std::uint64_t last_admission = 0;
  while (!run.scheduler.idle()) {
    const auto before = run.scheduler.load();
    run.step();
    const auto after = run.scheduler.load();
    const auto preempted = after.preemptions - before.preemptions;
    if (preempted > 0) {
      REQUIRE(after.steps - last_admission > block_tokens);
    }
    if (after.waiting < before.waiting + preempted) {
      last_admission = after.steps;
    }
  }
  CHECK(run.scheduler.load().preemptions > 0);
}

} // namespace
} // namespace troupe::engine
