#include "cluster/replicas/replica_set.hpp"

#include <fmt/core.h>
#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

constexpr time_point start{};
constexpr engine::resource_grant grant{.threads = 3};

std::string words(const launch_worker& effect) {
  return fmt::format("launch {} on {} threads", effect.replica.index, effect.spec.grant.threads);
}

std::string words(const admit_traffic& effect) {
  return fmt::format("admit {}", effect.replica.index);
}

std::string words(const withhold_traffic& effect) {
  return fmt::format("withhold {}", effect.replica.index);
}

std::string words(const await_restart& effect) {
  return fmt::format("restart {} at {} ms", effect.replica.index, (effect.when - start) / 1ms);
}

std::string words(const start_settled& effect) {
  return effect.error ? "failed: " + *effect.error : "settled";
}

/// Tells a set of replicas what happens, and returns its effects in words.
class transcript {
public:
  explicit transcript(std::vector<replica_placement> placements)
      : replicas_({.endpoint = {.name = "chat"}, .placements = std::move(placements)}, "a") {}

  std::string tick(duration time) {
    now_ = start + time;
    return join(replicas_.tick(now_));
  }

  std::string tell(std::uint32_t index, const replica_event& event) {
    return join(replicas_.apply({"chat", index}, event, now_));
  }

  [[nodiscard]] replica_view view(std::size_t index) const { return replicas_.views().at(index); }

private:
  static std::string join(const replica_effects& effects) {
    std::string text;
    for (const replica_effect& effect : effects) {
      text += text.empty() ? "" : ", ";
      text += std::visit([](const auto& details) { return words(details); }, effect);
    }
    return text;
  }

  replica_set replicas_;
  time_point now_ = start;
};

TEST_CASE("the start settles when the last replica is ready") {
  transcript run({grant, grant});
  CHECK(run.tick(0s) == "launch 0 on 3 threads, launch 1 on 3 threads");
  CHECK(run.tick(1s).empty());
  CHECK(run.tell(1, worker_loaded{}) == "admit 1");
  CHECK(run.tell(0, worker_loaded{}) == "admit 0, settled");
}

TEST_CASE("a crashed replica restarts at once and keeps nothing of its worker") {
  transcript run({grant});
  run.tick(0s);
  run.tell(0, worker_started{42});
  run.tell(0, worker_loaded{});
  run.tell(0, worker_load_changed{{.running = 2, .kv_blocks_held = 5}});
  CHECK(run.view(0).pid == 42);
  CHECK(run.view(0).load.running == 2);

  CHECK(run.tell(0, worker_ended{"killed"}) == "restart 0 at 0 ms");
  CHECK(run.view(0).state == replica_state::failed);
  CHECK(run.view(0).load == engine::replica_load{});
  CHECK_FALSE(run.view(0).pid);

  CHECK(run.tick(0s) == "launch 0 on 3 threads");
  CHECK(run.tell(0, worker_loaded{}) == "admit 0");
  CHECK(run.view(0).restarts == 1);
  CHECK(run.view(0).last_error == "killed");
}

TEST_CASE("a start fails after three tries, with pauses between them") {
  transcript run({grant});
  run.tick(0s);
  CHECK(run.tell(0, worker_ended{"one"}) == "restart 0 at 250 ms");
  CHECK(run.tick(249ms).empty());
  CHECK(run.tick(250ms) == "launch 0 on 3 threads");
  CHECK(run.tell(0, worker_ended{"two"}) == "restart 0 at 750 ms");
  run.tick(750ms);
  CHECK(run.tell(0, worker_ended{"three"}) == "restart 0 at 1750 ms, failed: three");
}

TEST_CASE("a start fails at once if the model is at fault") {
  transcript run({grant});
  run.tick(0s);
  CHECK(run.tell(0, worker_ended{"truncated", true}) == "restart 0 at 250 ms, failed: truncated");
}

TEST_CASE("a replica without room is pending, and fails the start only if all are") {
  transcript some({grant, no_room{"too large"}});
  CHECK(some.tick(0s) == "launch 0 on 3 threads");
  CHECK(some.tell(0, worker_loaded{}) == "admit 0, settled");
  CHECK(some.view(1).state == replica_state::pending);
  CHECK(some.view(1).last_error == "too large");
  CHECK(transcript({no_room{"too large"}}).tick(0s) == "failed: too large");
}

TEST_CASE("a worker told to stop while loading gets no traffic") {
  transcript run({grant});
  run.tick(0s);
  CHECK(run.tell(0, worker_leaving{}) == "withhold 0");
  CHECK(run.tell(0, worker_loaded{}).empty());
  CHECK(run.view(0).state == replica_state::draining);
}

TEST_CASE("failed starts pause ever longer, up to a limit, until one succeeds") {
  restart_backoff backoff;
  for (const auto pause : {250, 500, 1000, 2000, 4000, 8000, 16000}) {
    CHECK(backoff.after_failed_start() / 1ms == pause);
  }
  for (int failure = 0; failure < 100; ++failure) {
    CHECK(backoff.after_failed_start() == 30s);
  }
  CHECK(backoff.after_crash(1s) == 0s);
  CHECK(backoff.after_failed_start() == 250ms);
}

TEST_CASE("only crashes in quick succession are followed by a pause") {
  restart_backoff backoff;
  for (const auto pause : {0, 100, 200, 400, 800, 1600, 2000, 2000}) {
    CHECK(backoff.after_crash(1s) / 1ms == pause);
  }
  CHECK(backoff.after_crash(10s) == 0s);
}

} // namespace
} // namespace troupe::cluster
