#include "test/gpu/checks/timing.hpp"

#include <chrono>
#include <thread>

#include "engine/cuda/forward/model_runner.hpp"
#include "engine/model/random_checkpoint.hpp"
#include "engine/sampling/sampler.hpp"
#include "test/gpu/checks/checks.hpp"

namespace troupe::test {
namespace {

constexpr std::uint32_t timed_prefills = 7;
constexpr std::uint32_t timed_decodes = 31;

template <class Work>
double median_seconds(std::uint32_t runs, const Work& work) {
  std::vector<double> seconds;
  for (std::uint32_t run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work(run);
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return seconds[runs / 2];
}

std::vector<cuda::device_matrix> matrices_of_a_layer(const engine::architecture& shape) {
  const auto width = [](std::uint32_t size) { return cuda::width_of(static_cast<int>(size)); };
  const int hidden = width(shape.hidden_size);
  const int inner = width(shape.layers.at(0).feed_forward_size);
  return {
      {.outputs = width((shape.heads + (2 * shape.kv_heads)) * shape.head_size), .inputs = hidden},
      {.outputs = hidden, .inputs = width(shape.heads * shape.head_size)},
      {.outputs = 2 * inner, .inputs = hidden},
      {.outputs = hidden, .inputs = inner}};
}

// The operands are random, since a GPU runs cooler and so faster on zeros.
double time_products(const cuda::gpu& device, const engine::architecture& shape, int rows) {
  workbench bench(device, 1);
  const std::vector<cuda::device_matrix> matrices = matrices_of_a_layer(shape);
  std::size_t most_weights = 0;
  int widest = 0;
  for (const cuda::device_matrix& each : matrices) {
    most_weights = std::max(most_weights, static_cast<std::size_t>(each.outputs) * each.inputs);
    widest = std::max({widest, each.outputs, each.inputs});
  }
  bf16* weights = bench.put_bf16(bench.noise(1, static_cast<int>(most_weights)));
  const bf16* input = bench.put_bf16(bench.noise(rows, widest));
  auto* output = bench.room<float>(static_cast<std::size_t>(rows) * widest);
  return median_seconds(timed_prefills, [&](std::uint32_t /*run*/) {
    for (std::size_t layer = 0; layer < shape.layers.size(); ++layer) {
      for (const cuda::device_matrix& each : matrices) {
        device.multiply({weights, nullptr, each.outputs, each.inputs}, input, rows, output);
      }
    }
    device.finish();
  });
}

} // namespace

model_timing time_model(const cuda::gpu& device, const engine::architecture& shape,
                        engine::quantization format, std::uint32_t prompt_tokens) {
  std::vector<engine::token_id> tokens(prompt_tokens + timed_decodes + 1);
  std::ranges::generate(
      tokens, [&, next = 0U]() mutable { return (next += 7919) % shape.vocabulary_size; });
  std::vector<engine::block_id> blocks;
  for (std::uint32_t block = 0; block * engine::block_tokens < tokens.size(); ++block) {
    blocks.push_back(engine::block_id{block});
  }
  cuda::model_runner runner(
      device, engine::random_checkpoint(shape),
      {format, static_cast<int>(prompt_tokens), static_cast<std::uint32_t>(blocks.size()),
       std::thread::hardware_concurrency()});
  const engine::sampling_params sampling;
  const auto step = [&](std::uint32_t first, std::uint32_t count) {
    const std::span history = std::span(tokens).first(first + count);
    // As in a real stream, or each step that is started ahead would be wasted.
    tokens[first + count] =
        runner.run({{{first, history.last(count), blocks}}, {{count - 1, &sampling, history}}})
            .at(0)
            .token;
  };

  // No other check has these sizes. A decode has to score a token as the prefill did.
  const auto score_last = [&](std::uint32_t count) {
    const std::span last = std::span(tokens).first(prompt_tokens).last(count);
    const engine::step_batch batch{{{prompt_tokens - count, last, blocks}},
                                   {{.row = count - 1, .given = 0}}};
    return runner.run(batch).at(0).logprob.value();
  };
  const float in_prefill = score_last(prompt_tokens);
  expect(in_prefill > engine::lowest_logprob, "the timed model gives numbers");
  expect_near(score_last(1), in_prefill, 0.05, "a decode's score");

  double layer_weights = 0;
  for (const cuda::device_matrix& each : matrices_of_a_layer(shape)) {
    layer_weights += static_cast<double>(each.outputs) * each.inputs;
  }
  const auto layers = static_cast<double>(shape.layers.size());
  const double weight_bytes = format == engine::quantization::int8 ? 1 + (4.0 / 64) : 2;
  const double kv_values = 2.0 * shape.kv_heads * shape.head_size * prompt_tokens;
  return {.prefill_seconds = median_seconds(timed_prefills, [&](auto) { step(0, prompt_tokens); }),
          .product_seconds = time_products(device, shape, static_cast<int>(prompt_tokens)),
          .product_operations = 2 * layers * layer_weights * prompt_tokens,
          .decode_seconds =
              median_seconds(timed_decodes, [&](auto run) { step(prompt_tokens + run, 1); }),
          .decode_bytes = (layers * ((weight_bytes * layer_weights) + (2 * kv_values))) +
                          (2.0 * shape.vocabulary_size * shape.hidden_size)};
}

} // namespace troupe::test
