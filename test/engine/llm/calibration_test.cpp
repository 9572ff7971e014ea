#include <atomic>
#include <filesystem>
#include <fstream>
#include <random>
#include <semaphore>
#include <thread>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "engine/calibration/calibrator.hpp"
#include "test/engine/llm/engine_client.hpp"
#include "test/support/models.hpp"
#include "test/support/toy_executor.hpp"

namespace troupe::engine {
namespace {

namespace fs = std::filesystem;

constexpr step_costs true_costs{0.011, 0.0034, 0.0009, 1.2e-6, 2.5e-6, 320};
constexpr benchmark_room ample_room{320, 8192, 64};
constexpr step_shape lone_stream{1, 1, 200};
constexpr step_shape many_streams{30, 1, 700};
constexpr step_shape long_prompt{1, 320, 1500};

/// Of `costs`, against the truth.
double ratio(const step_costs& costs, const step_shape& shape) {
  return costs.seconds(shape.size()) / true_costs.seconds(shape.size());
}

void serve(cost_tracker& tracker, const std::vector<step_shape>& shapes, double slowdown,
           double seconds) {
  while (seconds > 0) {
    for (const step_shape& shape : shapes) {
      const double time = slowdown * true_costs.seconds(shape.size());
      tracker.record(shape.size(), time);
      seconds -= time;
    }
  }
}

TEST_CASE("the benchmark's shapes tell all costs apart, though a step is disturbed") {
  benchmark_plan plan(ample_room);
  std::optional<step_costs> found;
  double spent = 0;
  for (int step = 0; !found; ++step) {
    const double seconds = true_costs.seconds(plan.next().size()) * (step == 2 ? 10 : 1);
    spent += seconds;
    found = plan.record(seconds);
  }
  CHECK(spent < 6);
  CHECK(found->step_seconds == Approx(true_costs.step_seconds));
  CHECK(found->token_seconds == Approx(true_costs.token_seconds));
  CHECK(found->readout_seconds == Approx(true_costs.readout_seconds));
  CHECK(found->attended_seconds == Approx(true_costs.attended_seconds));
  CHECK(found->context_seconds == Approx(true_costs.context_seconds));
  CHECK(found->step_tokens == 320);
}

TEST_CASE("the benchmark stays within any room") {
  const benchmark_room room{GENERATE(2U, 128U, 1024U), GENERATE(1U, 100U, 100'000U),
                            GENERATE(1U, 8U, 64U)};
  for (const step_shape& shape : benchmark_shapes(room)) {
    const std::uint32_t length = shape.cached + shape.tokens;
    CHECK(shape.size().tokens > 0);
    CHECK(shape.size().tokens <= room.step_tokens);
    CHECK(length <= room.max_context);
    CHECK(shape.sequences * ((length + block_tokens - 1) / block_tokens) <= room.blocks);
  }
}

TEST_CASE("no cost is negative, whatever the times") {
  std::mt19937 random(GENERATE(range(0U, 20U)));
  cost_fit fit;
  for (const step_shape& shape : benchmark_shapes(ample_room)) {
    fit.add(terms_of(shape.size()), std::uniform_real_distribution(0.001, 1.0)(random));
  }
  const step_costs costs = fit.solve(320);
  CHECK(std::min({costs.step_seconds, costs.readout_seconds, costs.attended_seconds,
                  costs.context_seconds}) >= 0);
  CHECK(costs.token_seconds > 0);
}

TEST_CASE("a replica that is always busy gets its costs from live steps") {
  cost_tracker tracker(ample_room);
  serve(tracker, {lone_stream}, 1, 1);
  CHECK_FALSE(tracker.take_change());
  serve(tracker, {lone_stream, many_streams, long_prompt, {1, 100, 0}}, 1, 10);
  const step_costs costs = tracker.take_change().value();
  for (const step_shape& shape : {lone_stream, step_shape{12, 1, 300}, step_shape{1, 200, 600}}) {
    CHECK(ratio(costs, shape) == Approx(1).margin(0.1));
  }
}

TEST_CASE("measured costs are told once, and again only when steps change") {
  cost_tracker tracker(ample_room);
  tracker.start_from(true_costs);
  CHECK(tracker.take_change() == true_costs);

  // Decoding alone says nothing new about prompts, and one step that was held up says little.
  serve(tracker, {lone_stream}, 1, 600);
  tracker.record(lone_stream.size(), 30);
  serve(tracker, {lone_stream}, 1.02, 60);
  CHECK_FALSE(tracker.take_change());

  serve(tracker, {lone_stream, many_streams, long_prompt}, 2, 300);
  const step_costs slower = tracker.take_change().value();
  for (const step_shape& shape : {lone_stream, many_streams, long_prompt}) {
    CHECK(ratio(slower, shape) == Approx(2).margin(0.1));
  }
}

TEST_CASE("stored costs are read back only whole, and for the same model and hardware") {
  const test::temporary_folder folder;
  const calibration_site site{"caf\xe9", "some CPU", folder.path() / "weights"};
  const replica_facts facts{.numerics_id = "n", .kv_blocks = 99, .threads = 2, .weights_id = "w"};
  const cost_file file(site, facts, ample_room);
  CHECK_FALSE(file.read());
  file.write(true_costs);
  REQUIRE(file.read() == true_costs);
  const fs::path path = *fs::directory_iterator(*site.folder);
  nlohmann::json stored = nlohmann::json::parse(std::ifstream(path));
  CHECK(stored["kv_blocks"] == 99);

  replica_facts other = facts;
  other.threads = 1;
  CHECK_FALSE(cost_file(site, other, ample_room).read());
  CHECK_FALSE(cost_file({"", "another CPU", site.folder}, facts, ample_room).read());

  SECTION("torn") {
    fs::resize_file(path, fs::file_size(path) / 2);
  }
  SECTION("with a wrong value") {
    const auto [key, value] = GENERATE(table<std::string, nlohmann::json>({{"subject", "other"},
                                                                           {"step_seconds", -1},
                                                                           {"step_seconds", "1"},
                                                                           {"step_seconds", 1e300},
                                                                           {"token_seconds", 0}}));
    stored[key] = value;
    std::ofstream(path) << stored;
  }
  SECTION("in a place that cannot be written") {
    fs::remove(path);
    fs::create_directory(path);
    file.write(true_costs);
    CHECK(std::distance(fs::directory_iterator(*site.folder), {}) == 1);
  }
  CHECK_FALSE(file.read());
}

TEST_CASE("a benchmark leaves the pool as it was, and the next start needs none") {
  const test::temporary_folder folder;
  const calibration_site site{"tiny", "this CPU", folder.path()};
  const replica_spec spec{.source = {test::tiny_model(GENERATE("llama", "gpt2"))},
                          .grant = {.threads = 1, .memory_bytes = 1ULL << 30U},
                          .kv_blocks = 3};
  const sequence_request request{.prompt = test::text(150, 1), .max_tokens = 5, .top_logprobs = 3};
  test::engine_client first(load_executor(spec), site);
  const test::outcome before = first.run(request);
  const step_costs measured = first.await_costs();
  CHECK(first.load() == replica_load{.kv_blocks_cached = 2, .steps = 5});
  const test::outcome after = first.run(request);
  CHECK(after.cached_tokens == 128U);
  CHECK(after.same_answer(before));

  const std::unique_ptr<executor> device = load_executor(spec);
  calibrator second(*device, site);
  CHECK_FALSE(second.needs_benchmark());
  CHECK(second.take_change().value().step_tokens == device->facts().step_tokens);
  CHECK(measured.step_tokens == device->facts().step_tokens);
}

/// The first step of its benchmark lasts until it is given up.
class endless_benchmark : public test::toy_executor {
public:
  endless_benchmark() : toy_executor(4, 100) {}

  std::optional<std::vector<scored_token>> try_run(const step_batch& batch,
                                                   const interruption& should_stop) override {
    if (batch.segments[0].blocks[0] != scratch_blocks()[0] || std::exchange(has_held_, true)) {
      return run(batch);
    }
    begun.release();
    while (!should_stop(0)) {
      std::this_thread::yield();
    }
    return std::nullopt;
  }

  std::binary_semaphore begun{0};

private:
  bool has_held_ = false;
};

TEST_CASE("a benchmark looks idle, gives way to a request, and goes on after it") {
  auto device = std::make_unique<endless_benchmark>();
  std::binary_semaphore& begun = device->begun;
  test::engine_client client(std::move(device), calibration_site{});
  const sequence_request request{.prompt = test::text(70, 1), .max_tokens = 3};
  client.run(request);
  begun.acquire();
  CHECK(client.pulse().is_idle);
  CHECK(client.run(request).same_answer(test::toy_executor::expected(request)));
  CHECK(client.await_costs().step_tokens == 100);
}

} // namespace
} // namespace troupe::engine
