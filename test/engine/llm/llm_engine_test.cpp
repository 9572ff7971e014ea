#include "engine/llm/llm_engine.hpp"

#include <memory>
#include <semaphore>
#include <thread>
#include <vector>

#include <catch2/catch.hpp>

#include "test/engine/llm/engine_client.hpp"
#include "test/support/toy_executor.hpp"

namespace troupe::engine {
namespace {

using test::engine_client;
using test::text;
using test::toy_executor;

struct controls {
  std::counting_semaphore<> steps_begun{0};
  std::counting_semaphore<> steps_allowed{0};
  std::counting_semaphore<> discards{0};
  std::vector<block_id> discarded;
};

/// Holds each step until the test allows it.
class held_executor : public toy_executor {
public:
  explicit held_executor(controls& shared) : toy_executor(16, 100), controls_(&shared) {}

  std::vector<scored_token> run(const step_batch& batch) override {
    controls_->steps_begun.release();
    controls_->steps_allowed.acquire();
    return toy_executor::run(batch);
  }

  void discard(std::span<const block_id> blocks) override {
    controls_->discarded.insert(controls_->discarded.end(), blocks.begin(), blocks.end());
    toy_executor::discard(blocks);
    controls_->discards.release();
  }

private:
  controls* controls_;
};

TEST_CASE("sequences from several threads are each answered as they would be alone") {
  engine_client client(std::make_unique<toy_executor>(12, 50));
  std::vector<int> correct(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(correct.size());
    for (std::uint32_t thread = 0; thread < correct.size(); ++thread) {
      threads.emplace_back([&, thread] {
        for (std::uint32_t round = 0; round < 20; ++round) {
          const sequence_request request{.prompt = text(1 + round * 13, thread % 2),
                                         .max_tokens = 30 * thread};
          correct[thread] +=
              client.run(request).same_answer(toy_executor::expected(request)) ? 1 : 0;
        }
      });
    }
  }
  CHECK(correct == std::vector<int>(4, 20));
  CHECK(client.load().running == 0);
  CHECK(client.load().kv_blocks_held == 0);
}

TEST_CASE("a refusal is reported without a step") {
  engine_client client(std::make_unique<toy_executor>(2, 50));
  CHECK(client.run({.prompt = text(129, 1)}).ended_by(finish_reason::invalid));
  CHECK(client.load() == replica_load{});
}

TEST_CASE("no call waits for a step, and a cancellation comes before the next") {
  controls shared;
  engine_client client(std::make_unique<held_executor>(shared));
  const auto running = client.submit({.prompt = text(70, 1), .max_tokens = 500});
  shared.steps_begun.acquire();
  const auto queued = client.submit({.prompt = text(70, 2), .max_tokens = 500});
  client.cancel(running);
  client.cancel(queued);
  client.cancel(sequence_id{99});
  shared.steps_allowed.release();

  const auto load = client.await_load([](auto now) { return now.steps > 0 && now.running == 0; });
  CHECK(load == replica_load{.kv_blocks_cached = 1, .steps = 1});
  CHECK(client.so_far(running).tokens.size() == 1);
  CHECK_FALSE(client.so_far(running).end);
  CHECK(client.so_far(queued).tokens.empty());
}

/// Its first step lasts until it is given up.
class endless_first_step : public toy_executor {
public:
  explicit endless_first_step(controls& shared) : toy_executor(16, 100), controls_(&shared) {}

  std::optional<std::vector<scored_token>> try_run(const step_batch& batch,
                                                   const interruption& should_stop) override {
    if (controls_ == nullptr) {
      return run(batch);
    }
    std::exchange(controls_, nullptr)->steps_begun.release();
    while (!should_stop(0.5)) {
      std::this_thread::yield();
    }
    return std::nullopt;
  }

private:
  controls* controls_;
};

TEST_CASE("a guaranteed sequence does not wait out a long step of best effort") {
  controls shared;
  engine_client client(std::make_unique<endless_first_step>(shared));
  const sequence_request slow{.prompt = text(500, 1), .max_tokens = 3};
  const sequence_request urgent{.prompt = text(10, 2), .max_tokens = 3, .is_guaranteed = true};
  const auto interrupted = client.submit(slow);
  shared.steps_begun.acquire();
  CHECK(client.run(urgent).same_answer(toy_executor::expected(urgent)));
  CHECK(client.await_end(interrupted).same_answer(toy_executor::expected(slow)));
}

TEST_CASE("going idle discards the blocks that are not cached") {
  controls shared;
  shared.steps_allowed.release(100);
  {
    engine_client client(std::make_unique<held_executor>(shared));
    client.run({.prompt = text(150, 1), .max_tokens = 3});
    CHECK(client.load() == replica_load{.kv_blocks_cached = 2, .steps = 4});
    REQUIRE(shared.discards.try_acquire_for(std::chrono::minutes(2)));
  }
  CHECK(shared.discarded == std::vector{block_id{2}});
}

} // namespace
} // namespace troupe::engine
