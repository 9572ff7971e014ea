#include <algorithm>
#include <utility>

#include <catch2/catch.hpp>

#include "tools/flags/usage_error.hpp"
#include "tools/sim/policies/catalog.hpp"
#include "tools/sim/route/goodput.hpp"

namespace troupe::tools::sim {
namespace {

using namespace std::chrono_literals;

/// A step takes 10 ms, and 1 ms for each of up to 128 tokens. A trace's block is one full step.
experiment small_setup(std::vector<trace_request> requests, std::uint32_t replicas = 1) {
  return {.traffic = workload({.requests = std::move(requests), .block_tokens = 128}, 0),
          .fleet = {.hardware = {.costs = {.step_seconds = 0.01,
                                           .token_seconds = 0.001,
                                           .step_tokens = 128},
                                 .kv_blocks = 64,
                                 .max_context = 1000},
                    .targets = {.first_token_seconds = 1, .token_seconds = 0.05},
                    .replicas = replicas},
          .make_policy = make_round_robin};
}

std::vector<trace_request> evenly(int count, std::uint32_t input, std::uint32_t output) {
  std::vector<trace_request> requests;
  requests.reserve(count);
  for (int index = 0; index < count; ++index) {
    requests.push_back({seconds(index), input, output});
  }
  return requests;
}

/// Five chats of four turns, each turn a block longer than the last.
std::vector<trace_request> chats() {
  std::vector<trace_request> requests;
  for (std::uint32_t index = 0; index < 20; ++index) {
    const std::uint32_t turn = index / 5;
    trace_request request{seconds(index), (turn + 1) * 128, 3 + (index % 7)};
    for (std::uint32_t block = 0; block <= turn; ++block) {
      request.block_ids.push_back((index % 5 * 10) + block);
    }
    requests.push_back(request);
  }
  return requests;
}

score once(const experiment& setup) {
  return play_once(setup, 1).result;
}

goodput search(const experiment& setup) {
  return find_goodput(setup, time_to_sustain(setup), [](double /*rate*/) {});
}

/// Keeps what it is shown, and refuses it.
class doorkeeper final : public policy {
public:
  doorkeeper(fleet_port& fleet, std::vector<engine::sequence_request>& seen)
      : fleet_(fleet), seen_(seen) {}

  void arrive(engine::sequence_id id, engine::sequence_request&& sequence,
              time_point /*now*/) override {
    seen_.push_back(std::move(sequence));
    fleet_.refuse(id);
  }
  void hear(std::size_t /*replica*/, std::vector<engine::sequence_update> /*updates*/,
            time_point /*now*/) override {}

private:
  fleet_port& fleet_;
  std::vector<engine::sequence_request>& seen_;
};

TEST_CASE("a lone request takes the steps that the profile says, under every policy") {
  experiment setup = small_setup({{0s, 200, 3}}, 2);
  setup.make_policy = GENERATE(from_range(policies)).make;
  const score result = once(setup);
  // Chunks of 128 and 72 tokens, and then two steps of one.
  CHECK(result.first_token_seconds.at(0) == Approx(0.138 + 0.082));
  CHECK(result.token_gap_seconds.at(0) == Approx(0.011));
  CHECK(result.elapsed.count() == Approx(0.242));
  CHECK(result.replicas[0].busy_seconds + result.replicas[1].busy_seconds == Approx(0.242));
  CHECK(result.met == 1);
  CHECK(result.input_done == 200);
  CHECK(result.output_done == 3);
}

TEST_CASE("equal block ids are found in the cache, but only on the same replica") {
  const std::vector<trace_request> requests{{0s, 200, 1, {7, 8}}, {10s, 200, 1, {7, 9}}};
  const score together = once(small_setup(requests, 1));
  CHECK(together.cached_tokens == 128);
  CHECK(together.first_token_seconds.at(1) == Approx(0.082));
  CHECK(once(small_setup(requests, 2)).cached_tokens == 0);
}

TEST_CASE("a prompt that arrives in mid-step waits for it, and slows the stream beside it") {
  experiment setup = small_setup({{0s, 10, 2}, {5ms, 100, 1}});
  // Steps of 10 tokens and of 1 + 100.
  score result = once(setup);
  CHECK(result.token_gap_seconds.at(0) == Approx(0.111));
  CHECK(result.first_token_seconds.at(1) == Approx(0.015 + 0.111));
  CHECK(result.slow == 1);
  CHECK(result.met_tokens == 101);
  CHECK(result.tokens == 113);

  setup.fleet.targets = {.first_token_seconds = 0.125, .token_seconds = 0.112};
  result = once(setup);
  CHECK(result.late == 1);
  CHECK(result.met_tokens == 12);
}

TEST_CASE("load is the cost of a replica's requests, and not their number") {
  const score result = once(small_setup({{0s, 900, 1}, {1s, 100, 1}}, 2));
  // A unit is 0.6 s. A step's 10 ms are shared by 128 prompt tokens, or by 32 streams.
  const double input = 0.001 + (0.01 / 128);
  const double output = 0.001 + (0.01 / 32);
  CHECK(result.replicas[0].model_units == Approx(((900 * input) + output) / 0.6));
  CHECK(result.replicas[1].model_units == Approx(((100 * input) + output) / 0.6));
}

TEST_CASE("a prompt that fills the context or the pool is a miss, and an answer stops there") {
  const auto [kv_blocks, room] = GENERATE(std::pair(64U, 1000U), std::pair(10U, 640U));
  experiment setup = small_setup({{0s, room, 1}, {10s, room - 5, 50}});
  setup.fleet.hardware.kv_blocks = kv_blocks;
  const score result = once(setup);
  CHECK(result.too_long == 1);
  CHECK(result.output_done == 5);
  CHECK(result.has_failed());
}

TEST_CASE("a policy sees the same request however long its answer will be") {
  const auto shown_with = [](std::uint32_t output) {
    std::vector<engine::sequence_request> seen;
    experiment setup = small_setup(evenly(2, 300, output));
    setup.make_policy = [&](fleet_port& fleet, const fleet_settings& /*settings*/) {
      return std::make_unique<doorkeeper>(fleet, seen);
    };
    CHECK(once(setup).refused == 2);
    return seen;
  };
  const auto seen = shown_with(5);
  CHECK(seen == shown_with(500));
  CHECK(seen.at(0).max_tokens == 700);
  CHECK(seen.at(0).end_tokens == std::vector{end_token});
}

TEST_CASE("what a replica's full queue refuses is a miss") {
  experiment setup = small_setup(std::vector<trace_request>(4100, {0s, 1, 1}));
  setup.make_policy = make_dynamo;
  // One runs at once, and 4,096 may wait.
  CHECK(once(setup).refused == 3);
}

TEST_CASE("goodput is within a few percent of what a replica can keep up") {
  // Each takes 0.1 s, however they are batched.
  experiment setup = small_setup(evenly(10, 100, 1));
  setup.fleet.hardware.costs.step_seconds = 0;
  const goodput found = search(setup);
  CHECK(found.requests_per_second >= 9.9);
  CHECK(found.requests_per_second <= 10.6);
  CHECK_FALSE(found.evidence.result.has_failed());
  CHECK(sustain(setup, found.requests_per_second * 1.02, 20s).result.has_failed());

  // All ten at once meet the targets too, and that proves nothing.
  CHECK_FALSE(play_once(setup, 0.001).result.has_failed());
}

TEST_CASE("goodput is 0 if more than a tenth miss at any rate") {
  std::vector<trace_request> requests = evenly(10, 10, 1);
  // Alone it takes 1.07 s.
  requests[0].input_tokens = 990;
  CHECK(search(small_setup(requests)).requests_per_second > 0);
  requests[5].input_tokens = 990;
  const goodput none = search(small_setup(requests));
  CHECK(none.requests_per_second == 0);
  CHECK(none.evidence.result.met == 8);
}

TEST_CASE("a repeated trace keeps its rate, and finds nothing of earlier passes cached") {
  const trial held = sustain(small_setup({{0s, 200, 1, {7}}, {1s, 200, 1, {7}}}), 2, 10s);
  CHECK(held.result.requests == 20);
  CHECK(held.result.elapsed == 10s);
  CHECK(held.result.input_done == 20 * 200);
  CHECK(held.result.cached_tokens == 10 * 128);
}

TEST_CASE("requests of one timestamp can be spread up to the next") {
  trace coarse{.requests = {{0s}, {0s}, {0s}, {3s}, {5s}, {5s}}};
  spread_arrivals(coarse);
  std::vector<double> arrivals;
  arrivals.reserve(coarse.requests.size());
  for (const trace_request& request : coarse.requests) {
    arrivals.push_back(request.arrival.count());
  }
  CHECK(arrivals == std::vector<double>{0, 1, 2, 3, 5, 6});
}

TEST_CASE("every policy accounts for every request under overload, and a seed repeats a run") {
  experiment setup = small_setup(chats(), 3);
  setup.make_policy = GENERATE(from_range(policies)).make;
  setup.fleet.ingresses = GENERATE(1, 3);
  // Longer than a full step.
  setup.fleet.targets.token_seconds = 0.15;
  const score first = sustain(setup, 40, 5s).result;
  CHECK(first.met + first.missed() == 200);
  CHECK(first.met > 0);
  CHECK(first.has_failed());
  CHECK(sustain(setup, 40, 5s).result.first_token_seconds == first.first_token_seconds);
}

TEST_CASE("the production router keeps chats with their caches") {
  experiment setup = small_setup(chats(), 3);
  const score scattered = once(setup);
  setup.make_policy = make_troupe;
  const score sticky = once(setup);
  CHECK(sticky.met == 20);
  CHECK(sticky.cached_tokens == 5 * (1 + 2 + 3) * 128);
  CHECK(scattered.cached_tokens < sticky.cached_tokens);
}

TEST_CASE("years between requests cost nothing, and more than the clock holds is refused") {
  experiment setup = small_setup(evenly(3, 10, 2));
  setup.make_policy = GENERATE(make_troupe, make_llm_d);
  CHECK(play_once(setup, 1e8).result.met == 3);
  CHECK_THROWS_AS(play_once(setup, 1e10), usage_error);
}

TEST_CASE("the default profile is that of an 8B model on an H100") {
  const profile hardware = default_profile();
  // 15.0 GB of weights at 2.68 TB/s, and 14.0 GFLOP a token at 593 TFLOP/s.
  CHECK(hardware.costs.step_seconds == Approx(5.6e-3).epsilon(0.002));
  CHECK(hardware.costs.token_seconds == Approx(23.5e-6).epsilon(0.002));
  CHECK(hardware.kv_blocks == 6668);
  CHECK(hardware.longest_request() == 131072);
  CHECK_THAT(hardware.description, Catch::Contains("computed from published figures"));
}

} // namespace
} // namespace troupe::tools::sim
