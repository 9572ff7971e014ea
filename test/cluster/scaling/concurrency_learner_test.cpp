#include "cluster/scaling/concurrency_learner.hpp"

#include <algorithm>
#include <functional>
#include <random>

#include <catch2/catch.hpp>

namespace troupe::cluster {
namespace {

using namespace std::chrono_literals;

/// Jobs a second at a concurrency.
using model_curve = std::function<double(double)>;

double thrashing(double jobs) {
  return 200 * std::min(jobs / 2, 1.0) / (1 + (0.03 * std::max(jobs - 2, 0.0)));
}

double waiting(double jobs) {
  return std::min(jobs, 24.0) / 0.05;
}

double batching(double jobs) {
  return jobs / (0.05 + (0.001 * jobs));
}

/// A replica that always has as many jobs as it may, up to `offered`.
struct learning_replica {
  model_curve curve;
  learning_terms terms{.slots = 64, .due_seconds = 5};
  double offered = 1000;
  double idle_share = 0;
  process_vitals vitals;
  concurrency_learner learner;
  time_point now;
  std::mt19937 random{1};

  [[nodiscard]] std::uint32_t target() const { return learner.concurrency(terms).target; }

  [[nodiscard]] double jobs() const {
    const bool is_bound = learner.concurrency(terms).is_limit || terms.slots > 0;
    return is_bound ? std::min<double>(offered, target()) : offered;
  }

  /// Returns the mean throughput.
  double run(std::chrono::seconds time) {
    double finished = 0;
    for (const time_point end = now + time; now < end; now += 500ms) {
      const double done = curve(jobs()) / 2 * std::uniform_real_distribution(0.95, 1.05)(random);
      const std::uint32_t before = target();
      const job_tally tally{.seconds = 0.5,
                            .job_seconds = jobs() / 2,
                            .finished = static_cast<std::uint64_t>(std::lround(done)),
                            .idle_seconds = idle_share / 2};
      learner.observe({tally, vitals}, terms, now);
      CHECK(2 * target() >= before);
      finished += done;
    }
    return finished / static_cast<double>(time.count());
  }
};

TEST_CASE("the learned target gets nine tenths of the best throughput within two minutes") {
  learning_replica replica{GENERATE(as<model_curve>(), thrashing, waiting, batching)};
  replica.random.seed(GENERATE(1, 2, 3, 4));
  double best = 0;
  for (int jobs = 1; jobs <= 64; ++jobs) {
    best = std::max(best, replica.curve(jobs));
  }
  replica.run(2min);
  CHECK(replica.run(20min) > 0.9 * best);
}

TEST_CASE("a model that only queues is given few jobs, and one that batches many") {
  learning_replica queues{[](double /*jobs*/) { return 100.0; }};
  learning_replica batches{batching};
  queues.run(2min);
  batches.run(2min);
  CHECK(queues.target() <= 4);
  CHECK(batches.target() >= 48);
}

TEST_CASE("a light load says nothing against the slots") {
  learning_replica replica{waiting};
  replica.offered = 3;
  replica.run(5min);
  CHECK(replica.target() == 64);
}

TEST_CASE("the target follows a model that gets better at concurrency") {
  learning_replica replica{thrashing};
  replica.run(2min);
  replica.curve = waiting;
  replica.run(15min);
  CHECK(replica.run(1min) > 0.9 * waiting(24));
}

TEST_CASE("memory pressure brings the target down fast, and it comes back slowly") {
  learning_replica replica{batching};
  replica.terms.slots = GENERATE(64, 0);
  replica.offered = 64;
  replica.run(1min);
  replica.vitals.memory_share = 0.95;
  replica.run(15s);
  const std::uint32_t lowered = replica.target();
  CHECK(replica.learner.concurrency(replica.terms).is_limit);
  CHECK(lowered <= 16);
  replica.vitals.memory_share = 0.85;
  replica.run(1min);
  CHECK(replica.target() <= lowered);
  replica.vitals.memory_share = 0.5;
  replica.run(2min);
  CHECK(replica.jobs() >= 48);
}

TEST_CASE("jobs that would be late are kept from a replica, whatever throughput they bring") {
  learning_replica replica{batching};
  replica.terms.due_seconds = 0.14;
  replica.run(2min);
  CHECK(replica.jobs() / batching(replica.jobs()) < 0.14);
}

TEST_CASE("a batcher is watched, and not held back") {
  learning_replica replica{waiting, {.due_seconds = 5}};
  for (const double offered : {4, 12, 24, 60, 100}) {
    replica.offered = offered;
    replica.run(20s);
  }
  CHECK(replica.target() == 24);
  CHECK_FALSE(replica.learner.concurrency(replica.terms).is_limit);
}

TEST_CASE("the second in which a flood begins is not taken for a lower level") {
  learning_replica replica{waiting};
  const job_tally filling{.seconds = 1, .job_seconds = 45, .finished = 400};
  replica.learner.observe({filling, replica.vitals}, replica.terms, replica.now);
  replica.run(1min);
  CHECK(replica.target() < 40);
}

TEST_CASE("a batcher with time to spare learns no target from what its clients ask") {
  learning_replica replica{[](double /*jobs*/) { return 1000.0; }, {.due_seconds = 5}};
  replica.idle_share = 0.2;
  for (const double offered : {2, 4, 3}) {
    replica.offered = offered;
    replica.run(20s);
  }
  CHECK(replica.target() == 0);
}

TEST_CASE("a stated target stands") {
  learning_replica replica{thrashing};
  replica.terms.stated = 40;
  replica.run(2min);
  CHECK(replica.jobs() == 40);
}

TEST_CASE("a batcher is held back while its GPU's memory is short, and an outside engine is not") {
  learning_replica replica{batching};
  replica.terms.slots = GENERATE(0U, 64U);
  replica.offered = 64;
  replica.vitals.gpu_memory_share = 0.95;
  replica.run(1min);
  CHECK((replica.jobs() < 4) == (replica.terms.slots == 0));
}

TEST_CASE("a target does not rise again while the GPU is saturated") {
  learning_replica replica{batching};
  replica.vitals.memory_share = 0.95;
  replica.run(10s);
  replica.vitals = {.is_gpu_saturated = true};
  replica.run(10s);
  const std::uint32_t held = replica.target();
  replica.run(1min);
  CHECK(replica.target() <= held);
  replica.vitals = {};
  replica.run(1min);
  CHECK(replica.target() > held);
}

} // namespace
} // namespace troupe::cluster
