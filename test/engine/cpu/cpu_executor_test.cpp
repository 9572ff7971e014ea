#include "engine/cpu/cpu_executor.hpp"

#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <string>

#include <catch2/catch.hpp>

#include "engine/cpu/kernels/selection.hpp"
#include "engine/device/pool_size.hpp"
#include "test/support/environment.hpp"
#include "test/support/models.hpp"

namespace troupe::engine::cpu {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t mebibyte = 1 << 20;

std::unique_ptr<executor> load(const fs::path& folder, quantization format = quantization::none,
                               std::uint32_t threads = 2) {
  return load_cpu_executor({.source = {folder},
                            .quantize = format,
                            .grant = {.threads = threads, .memory_bytes = 256 * mebibyte},
                            .kv_blocks = 8});
}

/// The log probability of every token in the vocabulary after a prompt, fed in steps of `chunk`.
std::vector<scored_token> scores(executor& device, std::size_t chunk = 100) {
  std::vector<token_id> prompt(100);
  std::iota(prompt.begin(), prompt.end(), 3);
  const std::vector blocks{block_id{5}, block_id{2}};
  const sampling_params greedy{.temperature = 0};
  std::vector<scored_token> read;
  for (std::uint32_t first = 0; first < prompt.size(); first += chunk) {
    const auto tokens = std::span(prompt).subspan(first, std::min(chunk, prompt.size() - first));
    step_batch batch{.segments = {{first, tokens, blocks}}};
    if (first + tokens.size() == prompt.size()) {
      batch.readouts.push_back({.row = static_cast<std::uint32_t>(tokens.size() - 1),
                                .sampling = &greedy,
                                .history = prompt,
                                .prompt_tokens = 100,
                                .top_logprobs = device.facts().vocabulary_size});
    }
    read = device.run(batch);
  }
  return read;
}

std::vector<fs::path> packed_files(const fs::path& cache) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(cache / "weights")) {
    if (entry.path().extension() != ".lock") {
      files.push_back(entry.path());
    }
  }
  return files;
}

TEST_CASE("each instruction set gives bit-equal logits for any chunks and threads") {
  const std::string kernels(GENERATE(from_range(supported_kernels())).name);
  const test::scoped_variable chosen("TROUPE_CPU_KERNELS", kernels);
  const fs::path model = test::tiny_model(GENERATE("mistral", "qwen3-moe", "gpt2"));
  const auto format = GENERATE(quantization::none, quantization::int8);
  CAPTURE(kernels, model, format);
  const auto device = load(model, format, 1);
  CHECK_THAT(device->facts().numerics_id, Catch::Contains("-" + kernels + "-"));
  const std::vector<scored_token> whole = scores(*device);
  CHECK(whole.at(0).alternatives.size() == device->facts().vocabulary_size);
  CHECK(scores(*load(model, format, 3), 1) == whole);
  CHECK(scores(*load(model, format, 2), 37) == whole);
}

TEST_CASE("discarded blocks stay usable") {
  const auto device = load(test::tiny_model("llama"));
  const std::vector<scored_token> before = scores(*device);
  device->discard(std::vector{block_id{2}, block_id{5}});
  CHECK(scores(*device) == before);
}

TEST_CASE("the weight cache keeps one whole, current file for each model") {
  const test::temporary_folder cache;
  const test::temporary_folder model;
  const test::scoped_variable folder("TROUPE_CACHE_DIR", cache.path());
  fs::copy(test::tiny_model("llama"), model.path());
  const std::vector<scored_token> expected = scores(*load(model.path()));
  REQUIRE(packed_files(cache.path()).size() == 1);
  const fs::path packed = packed_files(cache.path()).front();

  SECTION("a second replica maps the same file") {
    fs::create_hard_link(packed, cache.path() / "witness");
    CHECK(scores(*load(model.path())) == expected);
    CHECK(fs::equivalent(packed, cache.path() / "witness"));
  }
  SECTION("a truncated file is written again") {
    fs::resize_file(packed, fs::file_size(packed) / 2);
    CHECK(scores(*load(model.path())) == expected);
  }
  SECTION("other weights under the same name replace it") {
    fs::remove_all(model.path());
    fs::copy(test::tiny_model("qwen3"), model.path());
    const std::vector<scored_token> replaced = scores(*load(model.path()));
    CHECK_FALSE(exists(packed));
    CHECK(replaced == scores(*load(test::tiny_model("qwen3"))));
  }
  SECTION("a replica serves without a cache that it cannot write") {
    const test::scoped_variable unusable("TROUPE_CACHE_DIR", packed);
    CHECK(scores(*load(model.path())) == expected);
  }
}

TEST_CASE("the pool and the context follow the memory granted") {
  const model_footprint model{
      .weight_bytes = 100 * mebibyte, .block_bytes = mebibyte, .max_context = 6400};
  const auto granted = [](std::uint64_t mebibytes, std::optional<std::uint32_t> context = {}) {
    return replica_spec{.max_context = context, .grant = {.memory_bytes = mebibytes * mebibyte}};
  };
  CHECK(size_pool(granted(1100), model).blocks == 500);
  CHECK(size_pool(granted(250), model).blocks == 100);
  CHECK(size_pool(granted(250), model).max_context == 6400);
  CHECK(size_pool(granted(120), model).max_context == 20 * block_tokens);
  CHECK_THROWS_WITH(size_pool(granted(120, 6400), model), Catch::Contains("lower --max-context"));
  CHECK_THROWS_WITH(size_pool(granted(1100, 6401), model), Catch::Contains("limit is 6400"));
  CHECK_THROWS_WITH(size_pool({.max_context = 65, .kv_blocks = 1}, model),
                    Catch::Contains("--kv-blocks 1 holds 64"));
  CHECK_THROWS_WITH(size_pool(granted(90), model),
                    Catch::Contains("100 MiB for weights") && Catch::Contains("has 90 MiB"));
}

} // namespace
} // namespace troupe::engine::cpu
