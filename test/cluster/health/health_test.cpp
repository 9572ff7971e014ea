#include <functional>
#include <string>

#include <catch2/catch.hpp>

#include "cluster/health/hang_judge.hpp"
#include "cluster/health/isolation_queue.hpp"
#include "cluster/health/probe_timer.hpp"
#include "cluster/health/slow_judge.hpp"
#include "cluster/health/speed_meter.hpp"
#include "cluster/health/suspicion_cap.hpp"
#include "cluster/health/witness.hpp"

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;
using engine::sequence_id;

engine::step_timing timed_step(std::uint32_t tokens, std::chrono::microseconds time) {
  return {{.tokens = tokens}, static_cast<std::uint64_t>(time.count())};
}

/// A witness and a judge, with a worker whose steps of one token have taken 15 ms.
struct trial {
  trial() {
    seen.loaded({.threads = 1});
    step({});
  }

  void submit(int id, std::size_t prompt_tokens, std::int32_t priority = 0) {
    seen.submitted(sequence_id(id),
                   {.prompt = std::vector<engine::token_id>(prompt_tokens), .priority = priority});
  }

  void step(const std::vector<int>& served, const std::vector<sequence_id>& excused = {}) {
    std::vector<engine::sequence_update> updates;
    updates.reserve(served.size());
    for (const int id : served) {
      updates.push_back({.id = sequence_id(id), .tokens = {{}}});
    }
    seen.heard();
    seen.reported({.updates = updates, .step = timed_step(1, 15ms), .excused = excused});
  }

  /// Returns the first verdict within `span`, after its time.
  std::string watch(
      duration span, const std::function<void()>& meanwhile = [] {}) {
    for (const time_point start = now; now - start < span;) {
      meanwhile();
      now += examination_interval;
      vitals.cpu_time += cpu_per_examination;
      verdict = judge.examine(seen.testify(), vitals, now);
      if (seen.ask_for_pulse() && pulse) {
        seen.heard();
        seen.felt(*pulse);
      }
      if (verdict) {
        return std::to_string((now - start) / 1ms) + " ms: " + verdict->reason;
      }
    }
    return "sound";
  }

  time_point now;
  witness seen;
  hang_judge judge{now};
  process_vitals vitals;
  duration cpu_per_examination{};
  /// Absent: it does not answer.
  std::optional<engine::engine_pulse> pulse = engine::engine_pulse{false, {.tokens = 1}, 64};
  std::optional<hang_verdict> verdict;
};

TEST_CASE("a step's allowance grows from the nearest measured size") {
  step_times times;
  for (const auto time : {900ms, 15ms, 20ms}) {
    times.record(timed_step(1, time));
  }
  CHECK(times.allowance({.tokens = 1}) == 80ms);
  CHECK(times.allowance({.tokens = 500}) == 20s);
  times.record(timed_step(256, 200ms));
  CHECK(times.allowance({.tokens = 100}) == 800ms);
  CHECK(times.allowance({.tokens = 1024}) == 1600ms);
  CHECK(times.allowance({.tokens = 256, .attended = 256 * 9 * 1024}) == 4s);
}

TEST_CASE("busy cores do not loosen a deadline") {
  step_times times;
  times.record({.size = {.tokens = 1}, .microseconds = 300'000, .waiting_microseconds = 285'000});
  CHECK(times.allowance({.tokens = 1}) == 60ms);
}

TEST_CASE("an idle worker is not woken for its pulse") {
  trial worker;
  CHECK_FALSE(worker.seen.ask_for_pulse());
  CHECK(worker.watch(1min) == "sound");
}

TEST_CASE("waiting for a transfer is no fault, but being passed over without one is") {
  trial worker;
  worker.seen.submitted(sequence_id{1}, {.prompt = {0}, .source = engine::kv_source{}});
  worker.pulse = {.is_idle = true, .is_held_up = true};
  CHECK(worker.watch(1min) == "sound");
  worker.submit(2, 1);
  worker.pulse = {false, {.tokens = 1}, 64, true};
  CHECK(worker.watch(1min, [&] { worker.step({2}, {sequence_id{1}}); }) == "sound");
  CHECK_THAT(worker.watch(1min, [&] { worker.step({2}); }), Catch::Contains("passed it over"));
}

TEST_CASE("an engine that is stuck in a peer's prompt is found, though it renews its leases") {
  trial worker;
  worker.seen.written_to();
  CHECK_THAT(worker.watch(1min, [&] { worker.seen.reported({.letters = {{}}}); }),
             Catch::Contains("its engine was stuck"));
}

TEST_CASE("a stuck engine is found behind a live actor, and the verdict stands until it moves") {
  trial worker;
  worker.submit(1, 1);
  CHECK(worker.watch(1min) ==
        "4500 ms: its engine was stuck for 4.0 s in a step of 1 tokens, "
        "whose deadline was 4.0 s");
  CHECK(worker.verdict->cause == end_cause::hung);
  worker.seen.cancelled(sequence_id{1});
  CHECK(worker.watch(1min).starts_with("500 ms"));
  CHECK(worker.verdict->standing == 500ms);
  CHECK(worker.watch(1min, [&] { worker.step({}); }) == "sound");
}

TEST_CASE("steps that are given up are no hang") {
  trial worker;
  worker.submit(1, 64);
  CHECK(worker.watch(1min, [&] { worker.seen.reported({.was_interrupted = true}); }) == "sound");
}

TEST_CASE("a first large step gets a deadline for its size") {
  trial worker;
  worker.submit(1, 1000);
  worker.pulse->step.tokens = 1000;
  CHECK(worker.watch(1min).starts_with("30500 ms"));
}

TEST_CASE("a worker is charged only for the CPU that it gets") {
  trial worker;
  worker.submit(1, 1);
  worker.vitals.active_threads = 2;
  const auto [cpu, expected] = GENERATE(table<std::chrono::milliseconds, std::string>(
      {{1000ms, "4500 ms"}, {250ms, "16500 ms"}, {0ms, "40500 ms"}}));
  worker.cpu_per_examination = cpu;
  CHECK_THAT(worker.watch(1min), Catch::StartsWith(expected));
}

TEST_CASE("a pause of the node counts as one second") {
  trial worker;
  worker.submit(1, 1);
  CHECK(worker.watch(1s) == "sound");
  worker.now += 1h;
  CHECK(worker.watch(1min).starts_with("3000 ms"));
}

TEST_CASE("a suspended worker is frozen, and never hung") {
  trial worker;
  worker.submit(1, 1);
  worker.pulse.reset();
  SECTION("by a signal") {
    worker.vitals.is_stopped = true;
    CHECK(worker.watch(1min) ==
          "5000 ms: its worker was suspended for 5.0 s, and the limit is 5 s");
  }
  SECTION("by its control group") {
    CHECK(worker.watch(1min).starts_with("4500 ms: its worker did not answer for 4.0 s"));
  }
  CHECK(worker.verdict->cause == end_cause::frozen);
}

TEST_CASE("a sequence that is overtaken is stuck") {
  trial worker;
  for (const int id : {1, 2, 3}) {
    worker.submit(id, 64);
  }
  CHECK(worker.watch(1min,
                     [&] {
                       worker.step({1, 3});
                     }) ==
        "6500 ms: a sequence of 64 tokens was stuck for 5.5 s while 11 steps passed it over, and "
        "the limit is 10");
}

TEST_CASE("a sequence that waits its turn is not stuck") {
  trial worker;
  worker.submit(1, 64);
  std::vector<int> served{1};
  SECTION("behind an older one") {
    worker.submit(2, 64);
  }
  SECTION("behind a later and more urgent one") {
    worker.submit(2, 64, -1);
    served = {2};
  }
  SECTION("behind a later and guaranteed one") {
    worker.seen.submitted(sequence_id{2}, {.prompt = {1}, .priority = 9, .is_guaranteed = true});
    served = {2};
  }
  SECTION("behind a later one that was resumed") {
    worker.seen.submitted(sequence_id{2}, {.prompt = {1}, .generated = {1}});
    served = {2};
  }
  SECTION("resumed, for the blocks of an older one") {
    worker.seen.submitted(sequence_id{2}, {.prompt = {1}, .generated = {1}});
  }
  SECTION("for its own long prompt") {
    worker.submit(2, 64 * 100, -1);
  }
  CHECK(worker.watch(1min, [&] { worker.step(served); }) == "sound");
}

/// The same, of a predictor that has a job and has answered no batch.
trial predictor_trial(const config::runtime_settings& settings = {}) {
  trial worker;
  worker.seen = witness(settings);
  worker.seen.loaded({.threads = 1, .runtime = config::runtime_kind::mlflow});
  worker.seen.submitted(sequence_id{1}, {.job = engine::opaque_job{}});
  return worker;
}

TEST_CASE("a predictor's deadline follows what its batches have taken") {
  trial worker = predictor_trial();
  SECTION("before its first") {
    CHECK_THAT(worker.watch(1h), Catch::Contains("deadline was 120.0 s"));
  }
  worker.seen.reported({.step = timed_step(1, 50ms)});
  SECTION("after quick ones") {
    CHECK_THAT(worker.watch(1h), Catch::Contains("deadline was 20.0 s; if it can rightly take "
                                                 "longer, set hang_timeout"));
  }
  SECTION("in a large one") {
    worker.pulse = {false, {.tokens = 1000}};
    CHECK_THAT(worker.watch(1h), Catch::Contains("deadline was 100.0 s"));
  }
  SECTION("after a single slow one") {
    for (const auto time : {15'000ms, 50ms, 50ms, 50ms}) {
      worker.seen.reported({.step = timed_step(1, time)});
    }
    CHECK_THAT(worker.watch(1h), Catch::Contains("deadline was 60.0 s"));
  }
}

TEST_CASE("hang_timeout takes the place of a derived deadline") {
  CHECK_THAT(predictor_trial({.hang_timeout_seconds = 5}).watch(1h),
             Catch::Contains("deadline was 5.0 s"));
  CHECK(predictor_trial({.hang_timeout_seconds = 7200}).watch(1h) == "sound");
}

TEST_CASE("a job that later ones overtake is not stuck, but one that an idle batcher lacks is") {
  trial worker = predictor_trial();
  worker.seen.submitted(sequence_id{2}, {.job = engine::opaque_job{}});
  CHECK(worker.watch(10min, [&] { worker.step({2}); }) == "sound");
  worker.pulse = engine::engine_pulse{};
  CHECK_THAT(worker.watch(1min), Catch::Contains("while its engine was idle"));
}

TEST_CASE("a probe that gets no answer is a stuck sequence") {
  trial worker;
  worker.seen.probed(sequence_id{1});
  worker.pulse->is_idle = true;
  CHECK(worker.watch(1min) ==
        "5000 ms: a sequence of 1 tokens was stuck for 4.0 s while its engine was idle");
}

TEST_CASE("a probe is due when nothing has finished for a time that follows its cost") {
  const time_point start;
  probe_timer timer(start);
  CHECK_FALSE(timer.is_due({.has_finished_any = true, .can_take_probe = true}, start + 10s));
  CHECK_FALSE(timer.is_due({.can_take_probe = true}, start + 14s));
  CHECK(timer.is_due({.can_take_probe = true, .probe_cost = 15ms}, start + 15s));
  CHECK_FALSE(timer.is_due({.can_take_probe = false}, start + 15s));
  CHECK_FALSE(timer.is_due({.can_take_probe = true, .probe_cost = 100ms}, start + 29s));
  CHECK(timer.is_due({.can_take_probe = true, .probe_cost = 1s}, start + 70s));
}

TEST_CASE("a speed ignores one bad moment, and is told only when it has changed") {
  speed_meter meter;
  CHECK_FALSE(meter.measure({.work = 1, .step_time = 1s}));
  CHECK_FALSE(meter.measure({.work = 50, .step_time = 1s}));
  CHECK_FALSE(meter.measure({}));
  CHECK(meter.measure({.work = 52, .step_time = 1s}) == 50.0);
  CHECK_FALSE(meter.measure({.work = 54, .step_time = 1s}));
}

/// Busy replicas of one endpoint, each on a node named after its index.
std::vector<replica_view> siblings_at(const std::vector<double>& speeds) {
  std::vector<replica_view> replicas;
  for (const double speed : speeds) {
    const auto index = static_cast<std::uint32_t>(replicas.size());
    replicas.push_back({.id = {"chat", index},
                        .node = std::to_string(index),
                        .state = replica_state::ready,
                        .pid = 100,
                        .facts = engine::replica_facts{},
                        .load = {.running = 1},
                        .health = {speed}});
  }
  return replicas;
}

struct speed_trial {
  std::vector<slow_verdict> watch(const std::vector<replica_view>& replicas, duration span) {
    std::vector<slow_verdict> verdicts;
    for (const time_point end = now + span; now < end && verdicts.empty();) {
      verdicts = judge.examine(replicas, "0", now += 1s);
    }
    return verdicts;
  }

  time_point now;
  slow_judge judge;
};

TEST_CASE("a slow replica is restarted once, and again only after it has kept up") {
  speed_trial node;
  const auto slow = siblings_at({10, 50, 60});
  CHECK(node.watch(slow, 9s).empty());
  const slow_verdict verdict = node.watch(slow, 1s).at(0);
  CHECK(verdict.reason ==
        "its speed was 10.0 for 10 s against its siblings' 50.0, and the limit "
        "is 4 times slower");
  CHECK_FALSE(verdict.is_chronic);
  node.judge.drained(verdict.replica);

  CHECK(node.watch(slow, 10s).at(0).is_chronic);
  CHECK(node.watch(slow, 1h).empty());
  CHECK(node.watch(siblings_at({50, 50, 60}), 11min).empty());
  CHECK_FALSE(node.watch(slow, 10s).at(0).is_chronic);
}

TEST_CASE("only a busy replica is slow, and only beside its like") {
  auto replicas = siblings_at({10, 50});
  SECTION("idle") {
    replicas[0].load = {};
  }
  SECTION("more threads") {
    replicas[1].facts->threads = 8;
  }
  SECTION("another revision") {
    replicas[1].revision = 2;
  }
  SECTION("one fast outlier") {
    replicas = siblings_at({10, 12, 500});
  }
  SECTION("too fast to matter") {
    replicas = siblings_at({1000, 9000});
  }
  CHECK(speed_trial().watch(replicas, 1min).empty());
}

TEST_CASE("a third of an endpoint may be out on suspicion, and none waits forever") {
  auto replicas = siblings_at({1, 1, 1, 1, 1, 1});
  suspicion_cap cap;
  replicas[0].is_suspect = true;
  replicas[0].state = replica_state::starting;
  cap.follow(replicas);
  CHECK_FALSE(cap.try_kill(replicas[1], 0s));
  cap.follow(replicas);
  CHECK(cap.try_kill(replicas[2], 19s) ==
        "its endpoint has 2 of 6 replicas out on suspicion, and the limit is 2");
  CHECK(cap.try_drain(replicas[2]));

  SECTION("until one is back") {
    replicas[1].pid = 101;
    cap.follow(replicas);
    CHECK_FALSE(cap.try_kill(replicas[2], 19s));
  }
  SECTION("or for 20 s") {
    CHECK_FALSE(cap.try_kill(replicas[2], 20s));
  }
}

TEST_CASE("a stuck rank does not wait for its own replica to come back") {
  auto replicas = siblings_at({1, 1});
  replicas[0].is_suspect = true;
  suspicion_cap cap;
  cap.follow(replicas);
  CHECK(cap.try_kill({.id = replicas[1].id.at_rank(1), .node = "far"}, 0s));
  CHECK_FALSE(cap.try_kill({.id = replicas[0].id.at_rank(1), .node = "far"}, 0s));
}

TEST_CASE("a replica that drains holds up another drain, but no kill") {
  const auto replicas = siblings_at({1, 1, 1});
  suspicion_cap cap;
  cap.follow(replicas);
  CHECK_FALSE(cap.try_drain(replicas[0]));
  CHECK(cap.try_drain(replicas[1]));
  CHECK_FALSE(cap.try_kill(replicas[1], 0s));
}

TEST_CASE("attempts that run alone take turns with the others") {
  const auto attempt = [](int request) { return attempt_id{request_id(request), 1}; };
  isolation_queue queue;
  CHECK(queue.add(attempt(1), false));
  CHECK_FALSE(queue.add(attempt(2), true));
  CHECK_FALSE(queue.add(attempt(3), true));
  CHECK_FALSE(queue.add(attempt(4), false));
  CHECK_FALSE(queue.can_isolate());
  CHECK(queue.remove(attempt(1)).empty());
  CHECK(queue.isolate() == attempt(2));
  CHECK(queue.remove(attempt(2)) == std::vector{attempt(4)});
  CHECK_FALSE(queue.add(attempt(5), false));
  SECTION("the next runs once those have finished") {
    CHECK(queue.remove(attempt(4)).empty());
    CHECK(queue.isolate() == attempt(3));
  }
  SECTION("or is cancelled, and holds up nobody") {
    CHECK(queue.remove(attempt(3)) == std::vector{attempt(5)});
  }
}

} // namespace
} // namespace troupe::cluster
