// Calibrates an engine afresh, and compares what whole requests are predicted to take with the time
// that its steps really take. No request has a shape that the calibration has seen.
//
//   cost_benchmark MODEL_FOLDER bf16|int8 [THREADS]

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "cluster/cost/prices.hpp"
#include "engine/machine/machine.hpp"
#include "test/engine/llm/engine_client.hpp"

namespace {

using namespace troupe; // NOLINT(google-build-using-namespace)

/// Like requests that arrive together.
struct request_shape {
  std::uint32_t streams;
  std::uint32_t prompt;
  /// Of the prompt: the start of the first request's, in whole blocks.
  std::uint32_t cached;
  std::uint32_t output;
};

constexpr request_shape shapes[] = {
    {1, 2200, 0, 8}, {1, 20, 0, 100},     {1, 450, 0, 30}, {1, 2150, 2048, 60}, {1, 900, 640, 1},
    {2, 130, 0, 50}, {3, 1400, 1344, 35}, {3, 15, 0, 70},  {5, 90, 0, 25},      {6, 350, 320, 40},
    {12, 25, 0, 25}, {20, 720, 704, 15},  {40, 10, 0, 10},
};

constexpr std::uint32_t document_seed = 1;

double predict(const engine::step_costs& costs, const request_shape& shape) {
  cluster::token_work work = cluster::prompt_work(shape.prompt, shape.cached);
  work += cluster::output_work(shape.prompt, shape.output);
  return shape.streams * cluster::seconds_on(costs, shape.streams).of(work).total();
}

double measure(test::engine_client& client, const request_shape& shape, std::uint32_t& seed) {
  std::vector<engine::sequence_request> requests(shape.streams);
  for (engine::sequence_request& request : requests) {
    request.prompt = test::joined(test::text(shape.cached, document_seed),
                                  test::text(shape.prompt - shape.cached, seed++));
    request.max_tokens = shape.output;
  }
  const double before = client.busy_seconds();
  for (const test::outcome& answer : client.run_together(requests)) {
    invariant(answer.cached_tokens == shape.cached && answer.tokens.size() == shape.output,
              "a request has the shape that was priced, for which the context must be long enough");
  }
  return client.busy_seconds() - before;
}

engine::step_costs calibrate(test::engine_client& client) {
  const auto start = std::chrono::steady_clock::now();
  client.run({.prompt = {0}, .max_tokens = 1});
  const engine::step_costs costs = client.await_costs();
  fmt::print(
      "calibrated in {:.1f} s: step {:.2f} ms, token {:.3f} ms, readout {:.3f} ms, attended {:.3f} "
      "us, context {:.3f} us\n",
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
      costs.step_seconds * 1e3, costs.token_seconds * 1e3, costs.readout_seconds * 1e3,
      costs.attended_seconds * 1e6, costs.context_seconds * 1e6);
  return costs;
}

} // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() < 2) {
    fmt::print(stderr, "usage: cost_benchmark MODEL_FOLDER bf16|int8 [THREADS]\n");
    return 2;
  }
  const std::uint32_t threads =
      arguments.size() > 2 ? std::stoul(arguments[2]) : engine::usable_physical_cores();
  auto device = engine::load_executor({
      .source = {arguments[0]},
      .quantize = arguments[1] == "int8" ? engine::quantization::int8 : engine::quantization::none,
      .grant = {threads, engine::usable_memory_bytes()},
  });
  fmt::print("{} on {} threads of {}\n", device->facts().numerics_id, threads, engine::cpu_model());
  test::engine_client client(std::move(device), engine::calibration_site{});
  const engine::step_costs costs = calibrate(client);

  fmt::print("streams  prompt  cached  output  predicted s  busy s   error\n");
  std::vector<double> errors;
  std::uint32_t seed = document_seed;
  for (const request_shape& shape : shapes) {
    const double predicted = predict(costs, shape);
    const double busy = measure(client, shape, seed);
    const double error = 100 * ((predicted / busy) - 1);
    errors.push_back(std::abs(error));
    fmt::print("{:7} {:7} {:7} {:7} {:12.2f} {:7.2f} {:+6.1f}%\n", shape.streams, shape.prompt,
               shape.cached, shape.output, predicted, busy, error);
  }
  std::ranges::sort(errors);
  fmt::print("median error {:.1f}%, worst {:.1f}%\n", errors[errors.size() / 2], errors.back());
}
