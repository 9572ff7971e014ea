#include "engine/cuda/cuda_executor.hpp"

#include <catch2/catch.hpp>

#include "engine/cuda/driver/status.hpp"
#include "engine/cuda/self_check.hpp"
#include "engine/cuda/weights/weight_upload.hpp"
#include "test/engine/llm/engine_client.hpp"
#include "test/engine/model/support/scoring.hpp"
#include "test/gpu/checks/checks.hpp"
#include "test/gpu/checks/shapes.hpp"
#include "test/gpu/checks/timing.hpp"
#include "test/gpu/executor/sound_gpu.hpp"

namespace troupe::engine::cuda {
namespace {

using Catch::Contains;
using test::emulation::the_gpu;

TEST_CASE_METHOD(sound_gpu, "tiny checkpoints agree with transformers on the emulated GPU") {
  const std::string name = GENERATE(from_range(test::tiny_fixture_names()));
  CAPTURE(name);
  const test::fixture reference = test::read_fixture(name);
  spec.source = reference.source;
  test::check_within(test::measure(*load_cuda_executor(spec), reference), test::bf16_bounds);
}

TEST_CASE_METHOD(sound_gpu, "they do so in int8") {
  const std::string name = GENERATE("llama-biases", "qwen3-moe", "gpt2");
  CAPTURE(name);
  const test::fixture reference = test::read_fixture(name);
  spec.source = reference.source;
  spec.quantize = quantization::int8;
  test::check_within(test::measure(*load_cuda_executor(spec), reference), test::int8_bounds);
}

TEST_CASE_METHOD(sound_gpu, "the engine schedules for the GPU as for the CPU") {
  std::vector<sequence_request> requests{
      {.prompt = test::text(70, 1), .sampling = {.temperature = 0}},
      {.prompt = test::text(3, 2), .sampling = {.top_p = 0.9F, .seed = 1}},
      {.prompt = test::text(130, 1), .sampling = {.repetition_penalty = 1.3F, .seed = 2}}};
  for (sequence_request& request : requests) {
    request.max_tokens = 6;
    request.top_logprobs = 0;
  }
  const std::vector on_gpu = test::engine_client(load_cuda_executor(spec)).run_together(requests);
  CHECK(the_gpu.graph_launches > 0);

  // A rounding may change a draw, so the CPU scores what the GPU has drawn.
  test::engine_client cpu(load_executor(spec));
  for (std::size_t index = 0; index < requests.size(); ++index) {
    REQUIRE(on_gpu[index].tokens.size() == 6);
    const test::outcome scored =
        cpu.run({.prompt = test::joined(requests[index].prompt, on_gpu[index].ids()),
                 .score_prompt = true});
    const std::span expected = std::span(scored.prompt_scores).last(6);
    for (std::size_t place = 0; place < 6; ++place) {
      CHECK(on_gpu[index].tokens[place].logprob.value() ==
            Approx(expected[place].logprob.value()).margin(0.1));
    }
  }
}

TEST_CASE_METHOD(sound_gpu, "a decode is one graph and one wait, and allocates nothing") {
  const auto device = load_cuda_executor(spec);
  const std::vector<token_id> token{5};
  const std::vector blocks{block_id{0}, block_id{3}, block_id{device->facts().kv_blocks}};
  const sampling_params sampling;
  step_batch batch;
  for (std::uint32_t row = 0; row < blocks.size(); ++row) {
    batch.segments.push_back({0, token, std::span(blocks).subspan(row, 1)});
    batch.readouts.push_back({row, &sampling, token, 1});
  }
  const test::emulation::emulated_gpu before = the_gpu;
  const std::vector tokens = device->run(batch);
  CHECK(tokens == std::vector(3, tokens.at(0)));
  CHECK(the_gpu.graph_launches == before.graph_launches + 1);
  CHECK(the_gpu.waits == before.waits + 1);
  CHECK(the_gpu.allocations == before.allocations);
  // The last norm, and the sampler.
  CHECK(the_gpu.kernel_launches == before.kernel_launches + 2);

  the_gpu.fault = cudaErrorIllegalAddress;
  CHECK_THROWS_AS(device->run(batch), device_error);
}

TEST_CASE_METHOD(sound_gpu, "the pool takes the rest of the grant, and no more") {
  spec.kv_blocks.reset();
  gpu_bytes() = 880 << 20;
  const auto smaller = load_cuda_executor(spec)->facts();
  gpu_bytes() += 100 * smaller.kv_block_bytes;
  const auto device = load_cuda_executor(spec);
  CHECK(device->facts().kv_blocks == smaller.kv_blocks + 100);
  CHECK(device->facts().weights_id == smaller.weights_id);
  CHECK(device->facts().numerics_id == "cuda1-sm_90-bf16");
  CHECK(device->pool().gpu == 0);
  CHECK(the_gpu.bytes_in_use < gpu_bytes() - (512 << 20));
  for (const block_id block : device->scratch_blocks()) {
    device->populate(block);
  }
}

TEST_CASE_METHOD(sound_gpu, "the pool gives way to memory that is taken already") {
  spec.kv_blocks.reset();
  gpu_bytes() = the_gpu.memory_bytes;
  the_gpu.memory_bytes = 330 << 20;
  CHECK(load_cuda_executor(spec)->facts().max_context == 4096);
}

TEST_CASE_METHOD(sound_gpu, "a GPU that cannot serve is refused, with the reason") {
  std::string reason;
  SECTION("no driver") {
    the_gpu.driver_version = 0;
    reason = "no NVIDIA driver";
  }
  SECTION("an old driver") {
    the_gpu.driver_version = 11040;
    reason = "driver is for CUDA 11.4";
  }
  SECTION("a broken driver") {
    the_gpu.fault = cudaErrorSystemDriverMismatch;
    reason = "driver does not work";
  }
  SECTION("no GPU") {
    the_gpu.count = 0;
    reason = "does not show the worker its GPU";
  }
  SECTION("an old GPU") {
    the_gpu.architecture = 75;
    reason = "is sm_75";
  }
  SECTION("a small grant") {
    gpu_bytes() = 100 << 20;
    reason = "but a replica has 100 MiB";
  }
  SECTION("memory that another program has") {
    the_gpu.memory_bytes = 200 << 20;
    reason = "only 168 MiB are free";
  }
  SECTION("wrong products") {
    the_gpu.product_error = 1.2F;
    reason = "fails its self-check";
  }
  CHECK_THROWS_MATCHES(load_cuda_executor(spec), model_error,
                       Catch::Predicate<model_error>([&](const model_error& error) {
                         return Contains(reason).match(error.what());
                       }));
}

TEST_CASE_METHOD(sound_gpu, "a matrix that is uploaded in several pieces arrives whole") {
  constexpr int rows = 4100;
  constexpr int width = 1024;
  constexpr int groups = width / group_size;
  const gpu device(0);
  test::workbench bench(device, 0);
  const auto read = [](int index, std::span<float> row) {
    row[index % group_size] = static_cast<float>(127 * (index + 1));
  };
  auto* bytes = bench.room<std::uint8_t>(rows * width);
  const weight_upload upload{weight_encoding::int8,           rows, width, read, bytes,
                             bench.room<float>(rows * groups)};
  upload_weights(device, {&upload, 1}, 2);

  std::vector<std::uint8_t> levels(rows * width, int8_zero);
  std::vector<float> scales(rows * groups);
  for (int row = 0; row < rows; ++row) {
    levels[(row * width) + (row % group_size)] = 255;
    scales[row * groups] = static_cast<float>(row + 1);
  }
  CHECK((bench.get(bytes, levels.size()) == levels));
  CHECK((bench.get(upload.scales, scales.size()) == scales));
}

TEST_CASE_METHOD(sound_gpu, "a sound GPU passes the self-check for any kind of model") {
  architecture shape = test::llama_shape({.head_size = GENERATE(64U, 96U, 128U)});
  if (GENERATE(false, true)) {
    shape.layers[0].routing = expert_routing{128, 8};
  }
  const quantization format = GENERATE(quantization::none, quantization::int8);
  CHECK_NOTHROW(check_against_cpu(gpu(0), shape, format));
}

TEST_CASE_METHOD(sound_gpu, "the timing counts the work of its shape") {
  const gpu device(0);
  const test::model_timing timing =
      test::time_model(device, test::llama_shape({.inner = 64}), quantization::none, 10);
  constexpr double layer_weights = (256 + 128 + 128 + 64) * 64;
  CHECK(timing.product_operations == 2 * 2 * layer_weights * 10);
  CHECK(timing.decode_bytes == 2 * ((2 * (layer_weights + (2 * 64 * 10))) + (210 * 64)));
  // One for the check of a decode, one for each that is timed, and the one started ahead at the
  // end.
  CHECK(the_gpu.graph_launches == 33);
}

TEST_CASE_METHOD(sound_gpu, "a model has the same weights id on the GPU as on the CPU") {
  CHECK(load_cuda_executor(spec)->facts().weights_id == load_executor(spec)->facts().weights_id);
}

TEST_CASE_METHOD(sound_gpu, "a long decode starts each step ahead, and a wrong guess harms none") {
  // Returns the scores, and how many graphs were launched.
  const auto decode = [&](bool is_steady) {
    const auto device = load_cuda_executor(spec);
    const std::vector blocks{block_id{2}, block_id{5}};
    const std::vector other{block_id{0}};
    const sampling_params sampling{.repetition_penalty = 1.2F, .seed = 3};
    std::vector<token_id> history{9};
    std::vector<scored_token> scores;
    const std::size_t graphs_before = the_gpu.graph_launches;
    for (std::uint32_t position = 0; position < 70; ++position) {
      if (!is_steady) {
        device->run({{{0, std::span(history).first(1), other}}});
      }
      scores.push_back(device
                           ->run({{{position, std::span(history).last(1), blocks}},
                                  {{0, &sampling, history, 1, std::nullopt, 0}}})
                           .at(0));
      history.push_back(position == 30 ? (scores.back().token + 1) % 200 : scores.back().token);
    }
    return std::pair(scores, the_gpu.graph_launches - graphs_before);
  };
  const auto [scores, graphs] = decode(true);
  CHECK(scores == decode(false).first);
  // One for each step, one for the wrong guess, and one for the step that never came.
  CHECK(graphs == 72);
}

} // namespace
} // namespace troupe::engine::cuda
