#include <algorithm>
#include <random>

#include <catch2/catch.hpp>

#include "engine/batching/step_size.hpp"
#include "test/engine/batching/rig.hpp"

namespace troupe::engine {
namespace {

using test::rig;
using test::text;

/// A small model on two cores: 12 ms for one token, and about a second for a full step.
constexpr step_costs two_cores{0.0095, 0.002, 0.0005, 6e-7, 1.3e-6, 512};

sequence_request guaranteed(std::size_t prompt, std::uint32_t output, std::uint32_t seed = 99) {
  return {.prompt = text(prompt, seed), .max_tokens = output, .is_guaranteed = true};
}

/// Returns the time that the step takes.
double timed_step(rig& run) {
  const step_batch& batch = run.scheduler.schedule();
  const double seconds = two_cores.seconds(size_of(batch));
  run.finish_step(batch);
  return seconds;
}

/// The times to a request's first token and to its last.
std::pair<double, double> time_answer(rig& run, sequence_request request) {
  constexpr int id = 1000;
  run.submit(id, std::move(request));
  double first = 0;
  double whole = 0;
  while (!run.outcomes[id].end) {
    const bool is_waiting = run.outcomes[id].tokens.empty();
    whole += timed_step(run);
    first = is_waiting ? whole : first;
  }
  return {first, whole};
}

TEST_CASE("a guaranteed sequence takes blocks and places in the next step, whatever the priority") {
  rig run(GENERATE(scheduler_limits{.kv_blocks = 4, .step_tokens = 256},
                   scheduler_limits{.kv_blocks = 99, .step_tokens = 256, .max_running = 1}));
  run.submit(1, {.prompt = text(130, 1), .max_tokens = 100, .priority = -5});
  CHECK(run.step() == "0+130 -> 1");
  sequence_request urgent = guaranteed(130, 3);
  urgent.priority = 5;
  run.submit(2, urgent);
  CHECK(run.step() == "0+130 -> 2");
  CHECK(run.scheduler.load().preemptions == 1);
  run.drain();
  CHECK(run.answered_as_alone(1));
  CHECK(run.answered_as_alone(2));
}

TEST_CASE("a guaranteed sequence, or a peer's, takes a place in a full queue") {
  rig run({.kv_blocks = 20, .step_tokens = 100, .max_waiting = 2});
  run.submit(1, {.prompt = text(10, 1), .max_tokens = 1});
  run.submit(2, {.prompt = text(10, 2), .max_tokens = 1});
  run.submit(3, guaranteed(10, 1));
  CHECK(run.outcomes[2].ended_by(finish_reason::overloaded));
  const std::vector<token_id> tokens = text(10, 4);
  CHECK(std::holds_alternative<sequence_id>(
      run.scheduler.compute_for_peer({"", tokens}, {.is_best_effort = false})));
  CHECK(run.scheduler.take_news().at(0).id == sequence_id{1});
}

TEST_CASE("a flood adds a quarter to a guaranteed answer at most, and is slowed but not stopped") {
  const bool knows_costs = GENERATE(true, false);
  const std::size_t prompt = GENERATE(20, 700);
  const scheduler_limits limits{.kv_blocks = 200, .step_tokens = 512};
  rig alone(limits);
  const auto [first_alone, whole_alone] = time_answer(alone, guaranteed(prompt, 200));

  rig run(limits);
  if (knows_costs) {
    run.scheduler.set_costs(two_cores);
  }
  constexpr int streams = 30;
  for (int id = 0; id < streams; ++id) {
    run.submit(id, {.prompt = text(10, id), .max_tokens = 100});
  }
  run.step();
  run.submit(streams, {.prompt = text(3000, streams), .max_tokens = 1});
  run.step();
  const std::uint64_t backlog = run.scheduler.load().prompt_tokens;
  const auto [first, whole] = time_answer(run, guaranteed(prompt, 200));

  const double most = knows_costs ? 1.25 : 1.3;
  CHECK(first <= 1.15 * first_alone);
  CHECK(whole <= most * whole_alone);
  CHECK(whole - first >= (knows_costs ? 1.15 : 1.1) * (whole_alone - first_alone));
  std::vector<std::size_t> outputs(streams);
  for (int id = 0; id < streams; ++id) {
    outputs[id] = run.outcomes[id].tokens.size();
  }
  CHECK(std::ranges::min(outputs) >= 5);
  CHECK(std::ranges::max(outputs) - std::ranges::min(outputs) <= 1);
  CHECK(run.scheduler.load().prompt_tokens < backlog);

  CHECK(size_of(run.scheduler.schedule()).tokens == 512);
}

TEST_CASE("a stream that costs more than a step's allowance saves up, and is excused meanwhile") {
  rig run({.kv_blocks = 20, .step_tokens = 100});
  run.scheduler.set_costs({.token_seconds = 1});
  run.submit(1, {.prompt = text(10, 1), .max_tokens = 50});
  run.step();
  run.submit(2, guaranteed(1, 50));
  CHECK(run.step() == "0+1 -> 2");
  CHECK(run.step() == "1+1 -> 2");
  const step_batch& batch = run.scheduler.schedule();
  CHECK(run.scheduler.excused() == std::vector{sequence_id{1}});
  run.finish_step(batch);
  CHECK(run.scheduler.excused().empty());
  CHECK(run.step() == "3+1 10+1 -> 2 1");
  CHECK(run.step() == "4+1 -> 2");
}

TEST_CASE("a step is given up only if that saves a guaranteed sequence much") {
  rig run({.kv_blocks = 200, .step_tokens = 512});
  run.scheduler.set_costs(two_cores);
  run.submit(0, guaranteed(3000, 1));
  run.drain();
  sequence_request running{.prompt = text(2000, 1), .max_tokens = 1};
  sequence_request arriving = guaranteed(20, 1, 2);
  bool is_cancelled = false;
  double expected = 0;
  SECTION("a short prompt waits only for a step that is nearly done") {
    expected = 0.95;
  }
  SECTION("so does one that is cached") {
    arriving = guaranteed(3000, 1);
    expected = 0.95;
  }
  SECTION("a long prompt can wait longer") {
    arriving = guaranteed(1700, 1, 2);
    expected = 0.5;
  }
  SECTION("not a short step") {
    running.prompt = text(1, 1);
  }
  SECTION("not a step with guaranteed work") {
    running.is_guaranteed = true;
  }
  SECTION("not for best effort") {
    arriving = {.prompt = text(20, 2), .priority = -9};
  }
  SECTION("not for one that has left") {
    is_cancelled = true;
  }
  run.submit(1, running);
  const step_batch& batch = run.scheduler.schedule();
  run.submit(2, arriving);
  if (is_cancelled) {
    run.cancel(2);
  }
  CHECK(run.scheduler.interruptible_until() == Approx(expected).margin(0.03));
  run.finish_step(batch);
  CHECK(run.scheduler.interruptible_until() == 0);
}

TEST_CASE("after a step is taken back, the next ones are short for a while") {
  rig run({.kv_blocks = 200, .step_tokens = 128});
  run.submit(1, {.prompt = text(5000, 1), .max_tokens = 1});
  run.scheduler.schedule();
  run.scheduler.take_back();
  CHECK(run.scheduler.load().steps == 0);
  CHECK(run.step() == "0+32 ->");
  for (int step = 1; step < 32; ++step) {
    run.step();
  }
  CHECK(run.step() == "1024+128 ->");
}

} // namespace
} // namespace troupe::engine
