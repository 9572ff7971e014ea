#include "cluster/replicas/replica_set.hpp"

#include <fmt/core.h>
#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

constexpr time_point start{};

std::string words(const launch_worker& effect) {
  return fmt::format("launch {} on {} threads", effect.replica.index, effect.spec.grant.threads);
}

std::string words(const dismiss_worker& effect) {
  return fmt::format("dismiss {}", effect.replica.index);
}

std::string words(const await_restart& effect) {
  return fmt::format("wake at {} ms", (effect.when - start) / 1ms);
}

std::string words(const event& effect) {
  return effect.kind;
}

assignment replica(std::uint32_t index, std::uint32_t threads = 3) {
  return {.replica = {"chat", index}, .settings = {.model = "m"}, .grant = {threads}};
}

/// Tells a set of replicas what happens, and returns its effects in words.
class transcript {
public:
  cluster_view cluster{.self = "a",
                       .nodes = {{.status = {.settings = {"a"}}}},
                       .sources = {{source_key({"chat", 0, "m"}), {"folder"}}}};

  std::string order(std::vector<assignment> assignments) {
    cluster.order = {.assignments = std::move(assignments)};
    return join(replicas_.follow(cluster, now_));
  }

  std::string tick(duration time) {
    now_ = start + time;
    return join(replicas_.tick(now_));
  }

  std::string tell(std::uint32_t index, const replica_event& news) {
    return join(replicas_.apply({"chat", index}, news, now_));
  }

  std::string restart(std::uint32_t index) {
    return join(replicas_.restart({"chat", index}, now_));
  }
  std::string close() { return join(replicas_.close()); }
  [[nodiscard]] std::size_t size() const { return replicas_.views().size(); }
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

TEST_CASE("each assigned replica is launched once") {
  transcript run;
  CHECK(run.order({replica(0), replica(1)}) == "launch 0 on 3 threads, launch 1 on 3 threads");
  CHECK(run.order({replica(0), replica(1)}).empty());
  CHECK(run.tick(1s).empty());
  CHECK(run.tell(1, worker_loaded{}) == "replica_ready");
  CHECK_FALSE(run.view(0).has_settled);
  CHECK(run.view(1).has_settled);
}

TEST_CASE("a link that fails is recorded once, until it has worked again") {
  transcript run;
  run.order({replica(0)});
  const worker_kv_changed failing{{.links = {{.peer = {"b", "chat-1"}, .error = "silent"}}}};
  CHECK(run.tell(0, failing) == "kv_link_failed");
  CHECK(run.tell(0, failing).empty());
  CHECK(run.tell(0, worker_kv_changed{{.links = {{.peer = {"b", "chat-1"}}}}}).empty());
  CHECK(run.tell(0, failing) == "kv_link_failed");
}

TEST_CASE("a replica waits for its model, and says why it has not come") {
  transcript run;
  const auto sources = std::exchange(run.cluster.sources, {});
  CHECK(run.order({replica(0)}).empty());
  run.cluster.nodes[0].status.claims = {{.edition = {"chat", 0, "m"}, .error = "no such model"}};
  CHECK(run.order({replica(0)}).empty());
  CHECK(run.view(0).state == replica_state::failed);
  CHECK(run.view(0).last_error == "no such model");
  run.cluster.sources = sources;
  CHECK(run.order({replica(0)}) == "launch 0 on 3 threads");
  CHECK(run.view(0).restarts == 0);
}

TEST_CASE("an MLflow model waits for its environment") {
  transcript run;
  engine::model_source& source = run.cluster.sources.begin()->second;
  source.runtime = config::runtime_kind::mlflow;
  CHECK(run.order({replica(0)}).empty());
  source.python = "python";
  CHECK(run.order({replica(0)}) == "launch 0 on 3 threads");
}

TEST_CASE("a crashed replica restarts at once and keeps nothing of its worker") {
  transcript run;
  run.order({replica(0)});
  run.tell(0, worker_started{42});
  run.tell(0, worker_loaded{});
  run.tell(0, worker_load_changed{{.running = 2, .kv_blocks_held = 5}});
  run.tell(0, worker_costs_changed{{.token_seconds = 1}});
  CHECK(run.view(0).costs == engine::step_costs{.token_seconds = 1});
  CHECK(run.view(0).pid == 42);
  CHECK(run.view(0).load.running == 2);

  CHECK(run.tell(0, worker_ended{"killed"}) == "wake at 0 ms, replica_failed");
  CHECK(run.view(0).state == replica_state::failed);
  CHECK(run.view(0).load == engine::replica_load{});
  CHECK_FALSE(run.view(0).pid);
  CHECK_FALSE(run.view(0).costs);

  CHECK(run.tick(0s) == "launch 0 on 3 threads");
  CHECK(run.view(0).restarts == 1);
  CHECK(run.view(0).last_error == "killed");
}

TEST_CASE("a start has failed after three tries, with pauses between them") {
  transcript run;
  run.order({replica(0)});
  CHECK(run.tell(0, worker_ended{"one"}) == "wake at 250 ms, replica_failed");
  CHECK(run.tick(249ms).empty());
  CHECK(run.tick(250ms) == "launch 0 on 3 threads");
  CHECK(run.tell(0, worker_ended{"two"}) == "wake at 750 ms, replica_failed");
  CHECK_FALSE(run.view(0).has_settled);
  run.tick(750ms);
  CHECK(run.tell(0, worker_ended{"three"}) == "wake at 1750 ms, replica_failed");
  CHECK(run.view(0).has_settled);
  CHECK(run.restart(0) == "launch 0 on 3 threads");
}

TEST_CASE("a start has failed at once if the model is at fault") {
  transcript run;
  run.order({replica(0)});
  run.tell(0, worker_ended{"truncated", true});
  CHECK(run.view(0).has_settled);
}

TEST_CASE("a worker told to stop while loading never turns ready") {
  transcript run;
  run.order({replica(0)});
  run.tell(0, worker_leaving{});
  CHECK(run.tell(0, worker_loaded{}).empty());
  CHECK(run.view(0).state == replica_state::draining);
}

TEST_CASE("a replica that is assigned anew starts only once the old one has ended") {
  transcript run;
  run.order({replica(0)});
  CHECK(run.order({replica(0, 5)}) == "dismiss 0");
  CHECK(run.order({replica(0, 5)}).empty());
  CHECK(run.tell(0, worker_ended{}).empty());
  CHECK(run.order({replica(0, 5)}) == "launch 0 on 5 threads");
}

TEST_CASE("a closed set drains, and follows no further order") {
  transcript run;
  run.order({replica(0)});
  CHECK(run.close() == "dismiss 0");
  run.tell(0, worker_ended{});
  CHECK(run.order({replica(0), replica(1)}).empty());
  CHECK(run.size() == 0);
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

TEST_CASE("a worker waits for the GPU memory that an ending one still holds") {
  transcript run;
  run.cluster.nodes[0].status.capacity.gpus.devices = {{.uuid = "GPU-0", .memory_bytes = 100}};
  const auto on_gpu = [](std::uint32_t index, std::uint64_t bytes) {
    assignment order = replica(index);
    order.grant.gpus = {{0, "GPU-0", bytes}};
    return order;
  };
  CHECK(run.order({on_gpu(0, 60)}) == "launch 0 on 3 threads");
  const std::vector next{on_gpu(1, 60), on_gpu(2, 40)};
  CHECK(run.order(next) == "dismiss 0, launch 2 on 3 threads");
  run.tell(0, worker_ended{});
  CHECK(run.order(next) == "launch 1 on 3 threads");
}

} // namespace
} // namespace troupe::cluster
