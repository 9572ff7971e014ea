#include "engine/model/checkpoint.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <thread>

#include <catch2/catch.hpp>

#include "test/engine/model/support/edited_model.hpp"
#include "test/engine/model/support/fixture.hpp"
#include "test/engine/model/support/plain_forward.hpp"

namespace troupe::test {
namespace {

using engine::checkpoint;
using engine::open_checkpoint;

std::vector<std::uint32_t> windows_of(const checkpoint& model) {
  std::vector<std::uint32_t> windows;
  windows.reserve(model.shape.layers.size());
  for (const engine::layer_shape& layer : model.shape.layers) {
    windows.push_back(layer.sliding_window.value_or(0));
  }
  return windows;
}

/// IEEE 754 half precision, straight from its definition.
float half_value(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float magnitude = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) {
    magnitude = fraction == 0 ? INFINITY : NAN;
  }
  return bits >= 0x8000 ? -magnitude : magnitude;
}

} // namespace

TEST_CASE("every tiny checkpoint means what it means to transformers") {
  const std::string name = GENERATE(from_range(tiny_fixture_names()));
  CAPTURE(name);
  const fixture reference = read_fixture(name);
  const auto scores =
      score_plainly(open_checkpoint(reference.source), reference.passages[0].tokens);
  // The fixtures have four decimals.
  CHECK(compare(reference, {scores}).worst < 3e-4);
}

TEST_CASE("the real models open") {
  const checkpoint llama = open_checkpoint({real_model(smollm2)});
  CHECK(llama.shape.family == "llama");
  CHECK(llama.shape.max_context == 8192);
  CHECK(llama.shape.kv_heads == 3);
  CHECK(llama.layers.size() == 30);
  CHECK_FALSE(llama.output);

  const checkpoint older = open_checkpoint({real_model(gpt2)});
  CHECK(older.shape.family == "gpt2");
  CHECK(older.shape.vocabulary_size == 50'257);
  CHECK(older.position_embedding->rows == 1024);
  CHECK(older.layers[11].feed_forward[0].up.weight.rows == 3072);
  CHECK_FALSE(older.output);
}

TEST_CASE("every f16 value is read exactly") {
  std::vector<std::uint16_t> patterns(1U << 16U);
  std::iota(patterns.begin(), patterns.end(), 0);
  const edited_model copy("llama");
  copy.set(R"({"vocab_size": 1024})");
  copy.put_tensor("model.embed_tokens.weight", "F16", {1024, 64},
                  {reinterpret_cast<const char*>(patterns.data()), 2 * patterns.size()});
  const std::vector<float> values = values_of(copy.open().token_embedding);
  CHECK(std::ranges::count_if(patterns, [&](std::uint16_t bits) {
          const float wanted = half_value(bits);
          const bool equal = std::isnan(wanted) ? std::isnan(values[bits]) : values[bits] == wanted;
          return !equal || std::signbit(values[bits]) != std::signbit(wanted);
        }) == 0);
}

TEST_CASE("tensors need no alignment in their file") {
  const std::string name = GENERATE("llama", "gpt2");
  const edited_model copy(name);
  const std::string file = copy.read("model.safetensors");
  std::uint64_t length = 0;
  std::memcpy(&length, file.data(), sizeof length);
  copy.write("model.safetensors",
             safetensors_file(file.substr(8, length) + " ", file.substr(8 + length)));
  CHECK(values_of(copy.open().layers[1].key.weight) ==
        values_of(open_checkpoint({tiny_model(name)}).layers[1].key.weight));
}

TEST_CASE("rows can be read in any order, from any thread, after the checkpoint is gone") {
  const engine::model_source source{tiny_model("gpt2"), tiny_model("gpt2-lora")};
  const auto two_matrices = [&] {
    const checkpoint model = open_checkpoint(source);
    return std::vector{model.layers[0].attention_output.weight,
                       model.layers[1].attention_output.weight};
  };
  const std::vector expected{values_of(two_matrices()[0]), values_of(two_matrices()[1])};
  const std::vector<engine::weight_tensor> matrices = two_matrices();
  const std::uint32_t size = matrices[0].rows;
  std::vector<std::vector<std::vector<float>>> seen(4, {2, std::vector<float>(size * size)});
  {
    std::vector<std::jthread> readers;
    readers.reserve(seen.size());
    for (auto& values : seen) {
      readers.emplace_back([&] {
        for (std::uint32_t step = 0; step < 2 * size; ++step) {
          const std::uint32_t row = step / 2 * 31 % size;
          matrices[step % 2].read_row(row, std::span(values[step % 2]).subspan(row * size, size));
        }
      });
    }
  }
  CHECK(std::ranges::count(seen, expected) == 4);
}

TEST_CASE("tied embeddings load from either stored matrix, or from both") {
  const edited_model copy("llama");
  const std::vector<float> embedding = values_of(copy.open().token_embedding);
  CHECK_FALSE(copy.open().output);

  copy.fill_tensor("lm_head.weight", {291, 64}, 0.5F);
  const std::vector<float> spare(embedding.size(), 0.5F);
  CHECK(values_of(copy.open().token_embedding) == embedding);
  CHECK(values_of(copy.open().output.value()) == spare);

  copy.remove_tensor("model.embed_tokens.weight");
  CHECK(values_of(copy.open().token_embedding) == spare);
  CHECK_FALSE(copy.open().output);
}

TEST_CASE("all spellings of rope scaling are equal") {
  const edited_model copy("llama-biases");
  const std::string fields = GENERATE(
      R"({"rope_theta": 256, "rope_scaling": {"type": "linear", "factor": 2}})",
      R"({"rope_theta": 256, "rope_scaling": {"rope_type": "linear", "type": "x", "factor": 2}})",
      R"({"rope_theta": 256.0, "rope_parameters": {"type": "linear", "factor": 2.0}})",
      R"({"rope_theta": 9, "rope_scaling": null,
          "rope_parameters": {"rope_type": "linear", "factor": 2, "rope_theta": 256}})");
  copy.set(fields);
  const std::vector<float> frequencies = copy.open().shape.rotary->inverse_frequencies;
  REQUIRE(frequencies.size() == 12);
  CHECK(frequencies[0] == 0.5F);
  CHECK(frequencies[3] == 0.125F);
  CHECK(frequencies[6] == 0.03125F);
}

TEST_CASE("YaRN stretches the context and never shortens it") {
  const edited_model copy("llama-biases");
  copy.set(R"({"rope_scaling": {"type": "yarn", "factor": 4, "attention_factor": 1.5}})");
  CHECK(copy.open().shape.max_context == 2048);
  CHECK(copy.open().shape.rotary->magnitude == 1.5F);
  copy.set(
      R"({"rope_scaling": {"type": "yarn", "factor": 2, "original_max_position_embeddings": 64}})");
  CHECK(copy.open().shape.max_context == 512);
}

TEST_CASE("missing fields take each family's defaults, and a null is not a missing field") {
  const edited_model mistral("mistral");
  mistral.unset("sliding_window");
  CHECK(windows_of(mistral.open()) == std::vector{0U, 0U});
  mistral.unset("max_position_embeddings");
  CHECK(mistral.open().shape.max_context == 131'072);
  CHECK(windows_of(mistral.open()) == std::vector{4096U, 4096U});
  mistral.set(R"({"sliding_window": null, "head_dim": null, "num_key_value_heads": null})");
  CHECK(windows_of(mistral.open()) == std::vector{0U, 0U});
  CHECK(mistral.open().shape.kv_heads == 3);

  const edited_model qwen("qwen2");
  CHECK(windows_of(qwen.open()) == std::vector{0U, 70U});
  qwen.unset("max_window_layers");
  CHECK(windows_of(qwen.open()) == std::vector{0U, 0U});
}

TEST_CASE("JSON files may have a byte order mark and Windows line ends") {
  const edited_model copy("llama3");
  for (const char* file : {"config.json", "model.safetensors.index.json"}) {
    std::string text = "\xEF\xBB\xBF";
    for (const char character : copy.read(file)) {
      text += character == '\n' ? "\r\n" : std::string(1, character);
    }
    copy.write(file, text);
  }
  CHECK(values_of(copy.open().final_norm.scale) ==
        values_of(open_checkpoint({tiny_model("llama3")}).final_norm.scale));
}

TEST_CASE("what cannot change the result is ignored") {
  const edited_model copy("llama");
  copy.fill_tensor("model.layers.0.self_attn.rotary_emb.inv_freq", {8}, 1);
  copy.set(R"({"pretraining_tp": 2, "attention_dropout": 0.1, "quantization_config": null,
               "partial_rotary_factor": 1.0, "sliding_window": 4096, "my_notes": [1, {}]})");
  CHECK(windows_of(copy.open()) == std::vector{0U, 0U});
}

TEST_CASE("an adapter's own copies replace the base model's tensors") {
  const edited_model adapter("llama-lora");
  const std::vector<float> halves(291 * 64, 0.5F);

  SECTION("a saved embedding leaves the tied output as it was") {
    adapter.fill_tensor("base_model.model.model.embed_tokens.weight", {291, 64}, 0.5F);
    const checkpoint model = open_checkpoint({tiny_model("llama"), adapter.path()});
    CHECK(values_of(model.token_embedding) == halves);
    CHECK(values_of(model.output.value()) ==
          values_of(open_checkpoint({tiny_model("llama")}).token_embedding));
  }
  SECTION("the layer beneath an update is the tied matrix itself") {
    adapter.fill_tensor("base_model.model.model.embed_tokens.base_layer.weight", {291, 64}, 0.5F);
    const checkpoint model = open_checkpoint({tiny_model("llama"), adapter.path()});
    CHECK(values_of(model.token_embedding) == halves);
    CHECK(values_of(model.output.value()) == halves);
  }
  SECTION("a trained bias") {
    const edited_model older("gpt2-lora");
    older.fill_tensor("base_model.model.transformer.h.0.attn.c_attn.base_layer.bias", {216}, 0.5F);
    const checkpoint model = open_checkpoint({tiny_model("gpt2"), older.path()});
    CHECK(values_of(*model.layers[0].value.bias) == std::vector<float>(72, 0.5F));
  }
}

TEST_CASE("the fingerprint follows every file that matters") {
  const edited_model base("llama3");
  const edited_model adapter("llama-lora");
  const std::string name =
      GENERATE("config.json", "model.safetensors.index.json", "model-00002-of-00003.safetensors",
               "adapter_config.json", "adapter_model.safetensors");
  CAPTURE(name);
  const bool in_adapter = name.starts_with("adapter");
  const edited_model& owner = in_adapter ? adapter : base;
  const auto fingerprint = [&] {
    return (in_adapter ? open_checkpoint({tiny_model("llama"), adapter.path()}) : base.open())
        .fingerprint;
  };
  const std::string before = fingerprint();
  base.write("README.md", "Notes.");
  CHECK(fingerprint() == before);

  // The size, inode and mtime all stay, and a ctime moves only with the kernel's coarse clock.
  const auto file = owner.path() / name;
  const auto modified = last_write_time(file);
  const auto clock_reading = [&] {
    owner.write("clock", "tick");
    return last_write_time(owner.path() / "clock");
  };
  const auto opened_at = clock_reading();
  while (clock_reading() == opened_at) {
    std::this_thread::yield();
  }
  owner.write(name, owner.read(name));
  last_write_time(file, modified);
  CHECK(fingerprint() != before);
}

TEST_CASE("the fingerprint does not depend on how the folder is spelled") {
  const temporary_folder links;
  create_directory_symlink(tiny_model("llama"), links.path() / "a link");
  const std::string fingerprint = open_checkpoint({tiny_model("llama")}).fingerprint;
  CHECK_THAT(fingerprint, Catch::Matches("[0-9a-f]{32}"));
  CHECK(open_checkpoint({links.path() / "a link/"}).fingerprint == fingerprint);
  CHECK(open_checkpoint({tiny_model("llama"), tiny_model("llama-lora")}).fingerprint !=
        fingerprint);
}

} // namespace troupe::test
