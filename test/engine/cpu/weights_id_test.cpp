#include <cstring>
#include <filesystem>
#include <map>
#include <sstream>
#include <string>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "engine/cpu/cpu_executor.hpp"
#include "engine/cpu/weights/packed_model.hpp"
#include "test/support/environment.hpp"
#include "test/support/models.hpp"

namespace troupe::engine::cpu {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

std::string id_of(const model_source& source, quantization format = quantization::none,
                  std::uint32_t threads = 1) {
  return load_cpu_executor({.source = source,
                            .quantize = format,
                            .grant = {.threads = threads, .memory_bytes = 256U << 20U},
                            .kv_blocks = 2})
      ->facts()
      .weights_id;
}

std::string bytes_of(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

/// Where each tensor of a safetensors file starts, which is at the lowest bits of a weight.
std::map<std::string, std::size_t> tensor_starts(const std::string& file) {
  std::uint64_t length = 0;
  std::memcpy(&length, file.data(), sizeof length);
  const json header = json::parse(file.substr(sizeof length, length));
  std::map<std::string, std::size_t> starts;
  for (const auto& entry : header.items()) {
    if (entry.value().contains("data_offsets")) {
      starts[entry.key()] =
          sizeof length + length + entry.value()["data_offsets"][0].get<std::size_t>();
    }
  }
  return starts;
}

struct with_own_cache {
  test::temporary_folder cache;
  test::scoped_variable variable{"TROUPE_CACHE_DIR", cache.path()};
  test::temporary_folder copy;
};

TEST_CASE_METHOD(with_own_cache, "the weights id is the same wherever the weights come from") {
  const fs::path original = test::tiny_model("qwen3-moe");
  const std::string id = id_of({original});
  CHECK_THAT(id, Catch::Matches("[0-9a-f]{32}"));
  fs::path packed;
  for (const auto& entry : fs::directory_iterator(cache.path() / "weights")) {
    packed = entry.path().extension() == ".packed" ? entry.path() : packed;
  }

  SECTION("a copy, with other threads and another format") {
    fs::copy(original, copy.path());
    CHECK(id_of({copy.path()}, quantization::int8, 3) == id);
  }
  SECTION("the cache") {
    CHECK(id_of({original}) == id);
  }
  SECTION("a cache file of matrices alone") {
    fs::resize_file(packed, fs::file_size(packed) - sizeof(digest));
    CHECK(id_of({original}) == id);
  }
  SECTION("a cache that cannot be written") {
    const test::scoped_variable unusable("TROUPE_CACHE_DIR", packed);
    CHECK(id_of({original}) == id);
  }
}

TEST_CASE("the digest of a plan does not depend on how it is cut into stretches") {
  const checkpoint source = open_checkpoint({test::tiny_model("llama")});
  packed_model model;
  const packing_plan plan = arrange(source, quantization::none, model);
  std::vector<std::byte> bytes(plan.bytes());
  const std::size_t stretch = GENERATE(1000, 4096, 50'000);
  digest sum;
  for (std::size_t first = 0; first < plan.bytes(); first += stretch) {
    sum += plan.fill({first, std::min(stretch, plan.bytes() - first)}, &bytes[first]);
  }
  CHECK(to_string(sum) == to_string(plan.fill({0, plan.bytes()}, bytes.data())));
}

TEST_CASE_METHOD(with_own_cache, "one bit of any tensor changes the weights id, even in int8") {
  const fs::path original =
      test::tiny_model(GENERATE("llama-biases", "qwen3-moe", "gpt2-prefixed"));
  fs::copy(original, copy.path());
  // A file's times may stay the same across writes this quick, and the cache goes by them.
  const test::scoped_variable unusable("TROUPE_CACHE_DIR", original / "config.json");
  const std::string id = id_of({original}, quantization::int8);
  const std::string file = bytes_of(original / "model.safetensors");
  for (const auto& [name, start] : tensor_starts(file)) {
    CAPTURE(original, name);
    std::string changed = file;
    changed[start] ^= 1;
    copy.write("model.safetensors", changed);
    const bool is_unused = name.ends_with(".inv_freq") || name.ends_with(".attn.bias") ||
                           name.ends_with(".attn.masked_bias");
    CHECK((id_of({copy.path()}, quantization::int8) == id) == is_unused);
  }
}

TEST_CASE_METHOD(with_own_cache, "the weights id covers the adapter") {
  const fs::path base = test::tiny_model("llama");
  const std::string id = id_of({base, test::tiny_model("llama-lora")});
  CHECK(id != id_of({base}));
  fs::copy(test::tiny_model("llama-lora"), copy.path());
  json config = json::parse(bytes_of(copy.path() / "adapter_config.json"));
  const int factor = GENERATE(1, 2);
  config["lora_alpha"] = factor * config["lora_alpha"].get<double>();
  copy.write("adapter_config.json", config.dump());
  CHECK((id_of({base, copy.path()}) == id) == (factor == 1));
}

TEST_CASE_METHOD(with_own_cache, "the weights id covers the settings that change the result") {
  const auto [name, fields, matters] = GENERATE(table<std::string, std::string, bool>({
      {"llama", R"({"rope_theta": 1001})", true},
      {"llama", R"({"rope_scaling": {"rope_type": "linear", "factor": 2}})", true},
      {"llama", R"({"rms_norm_eps": 1e-6})", true},
      {"mistral", R"({"sliding_window": 41})", true},
      {"qwen3-moe", R"({"num_experts_per_tok": 3})", true},
      {"qwen3-moe", R"({"norm_topk_prob": false})", true},
      {"gpt2", R"({"scale_attn_weights": false})", true},
      {"llama", R"({"_name_or_path": "/elsewhere", "transformers_version": "9"})", false},
      {"llama", R"({"max_position_embeddings": 2048})", false},
  }));
  CAPTURE(name, fields);
  fs::copy(test::tiny_model(name), copy.path());
  json config = json::parse(bytes_of(copy.path() / "config.json"));
  config.update(json::parse(fields));
  copy.write("config.json", config.dump());
  CHECK((id_of({copy.path()}) != id_of({test::tiny_model(name)})) == matters);
}

} // namespace
} // namespace troupe::engine::cpu
