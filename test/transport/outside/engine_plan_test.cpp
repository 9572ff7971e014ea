#include "transport/outside/engine_plan.hpp"

#include <fstream>
#include <set>

#include <fmt/format.h>
#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "transport/isolation/held_folder.hpp"
#include "transport/outside/engine_call.hpp"
#include "transport/outside/gguf_shape.hpp"

namespace troupe::transport::outside {
namespace {

using config::runtime_kind;

constexpr std::uint64_t mebibyte = std::uint64_t{1} << 20U;

engine::replica_spec spec_for(runtime_kind kind) {
  return {.source = {.folder = "/no/files"},
          .grant = {4, 1216 * mebibyte},
          .runtime = {.kind = kind},
          .endpoint = "chat",
          .model = "models/thing/"};
}

engine_plan plan_for(const engine::replica_spec& spec) {
  return plan_engine(spec, {8123, "the-key", "/repository"});
}

std::string line_of(const engine::replica_spec& spec) {
  return fmt::format("{}", fmt::join(plan_for(spec).arguments, " "));
}

template <class Number>
std::string bytes_of(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string counted(const std::string& text) {
  return bytes_of(text.size()) + text;
}

/// A model of 128k positions, each of which takes 32 KiB.
std::string gguf_metadata() {
  const auto pair = [](const std::string& name, std::uint32_t value) {
    return counted(name) + bytes_of(4U) + bytes_of(value);
  };
  return "GGUF" + bytes_of(3U) + bytes_of(0UL) + bytes_of(6UL) + pair("a.block_count", 16) +
         pair("a.context_length", 131'072) + pair("a.embedding_length", 2048) +
         pair("a.attention.head_count", 32) + counted("a.attention.head_count_kv") + bytes_of(9U) +
         bytes_of(4U) + bytes_of(2UL) + bytes_of(8U) + bytes_of(0U) +
         counted("general.architecture") + bytes_of(8U) + counted("a");
}

TEST_CASE("llama.cpp's slots and context fit the grant") {
  const held_folder folder(std::filesystem::temp_directory_path());
  engine::replica_spec spec = spec_for(runtime_kind::llama_cpp);
  spec.source.file = folder.path() / "a-00001-of-00002.gguf";
  std::ofstream(*spec.source.file) << gguf_metadata();
  std::ofstream(folder.path() / "a-00002-of-00002.gguf") << "rest";
  CHECK(plan_for(spec).facts.weight_bytes == gguf_metadata().size() + 4);
  CHECK_THAT(line_of(spec), Catch::Contains("--threads 4 --parallel 5 --ctx-size 32000"));
  CHECK(plan_for(spec).facts.slots == 4);

  spec.max_context = 10'000;
  CHECK_THAT(line_of(spec), Catch::Contains("--parallel 3 --ctx-size 30000"));
  spec.runtime.slots = 4;
  CHECK_THROWS_WITH(plan_for(spec), Catch::Contains("needs 1473 MiB") && Catch::Contains("1216"));
  spec.max_context = 200'000;
  CHECK_THROWS_WITH(plan_for(spec), Catch::Contains("the model has 131072"));
}

TEST_CASE("a GGUF file that is cut anywhere in its metadata is refused") {
  const held_folder folder(std::filesystem::temp_directory_path());
  for (std::size_t size = 0; size < gguf_metadata().size(); ++size) {
    std::ofstream(folder.path() / "a.gguf") << gguf_metadata().substr(0, size);
    CHECK_THROWS_AS(read_gguf_shape(folder.path() / "a.gguf"), engine::model_error);
  }
}

TEST_CASE("vLLM gets an adapter under the endpoint's name, and the endpoint's arguments last") {
  engine::replica_spec spec = spec_for(runtime_kind::vllm);
  CHECK(line_of(spec) ==
        "vllm serve /no/files --served-model-name chat --host 127.0.0.1 --port 8123 "
        "--max-num-seqs 129 --disable-uvicorn-access-log");
  CHECK(plan_for(spec).variables.at("VLLM_API_KEY") == "the-key");
  spec.source.adapter = "/lora";
  spec.max_context = 512;
  spec.runtime.command = {"--seed", "{threads}"};
  CHECK(line_of(spec) ==
        "vllm serve /no/files --served-model-name chat-base --host 127.0.0.1 --port 8123 "
        "--max-num-seqs 129 --max-model-len 512 --enable-lora --lora-modules chat=/lora "
        "--disable-uvicorn-access-log --seed 4");
}

TEST_CASE("no salt of one tenant's choosing is another's in vLLM") {
  const engine_plan plan = plan_for(spec_for(runtime_kind::vllm));
  const auto salt_for = [&](const char* tenant, const std::string& body) {
    return nlohmann::json::parse(addressed_body(plan, body, tenant))["cache_salt"].dump();
  };
  const std::string theirs = salt_for("ab", "{}");
  CHECK(salt_for("ab", R"({"prompt": "x"})") == theirs);
  const std::set<std::string> salts{theirs,
                                    salt_for("a", "{}"),
                                    salt_for("", "{}"),
                                    salt_for("a", R"({"cache_salt": "b"})"),
                                    salt_for("ab", R"({"cache_salt": "b"})"),
                                    salt_for("a", R"({"cache_salt": )" + theirs + "}")};
  CHECK(salts.size() == 6);
}

TEST_CASE("Triton knows a model by its folder") {
  const engine_plan plan = plan_for(spec_for(runtime_kind::triton));
  CHECK(plan.probe_url == "http://127.0.0.1:8123/v2/models/thing/ready");
  CHECK(plan.facts.counts_rows);
}

TEST_CASE("a model's name stays text in arguments, paths and JSON") {
  engine::replica_spec spec = spec_for(runtime_kind::command);
  spec.source.folder.clear();
  spec.model = R"(a "{key}")";
  spec.runtime.command = {"server", "{name}", "{{name}}", "{}"};
  spec.runtime.probe = {"/{name}", R"({"a":{"model":"{name}"}})"};
  const engine_plan plan = plan_for(spec);
  CHECK(plan.arguments == std::vector<std::string>{"server", spec.model, "{name}", "{}"});
  CHECK(plan.probe_url == "http://127.0.0.1:8123/a%20%22%7Bkey%7D%22");
  CHECK(plan.probe_body == R"({"a":{"model":"a \"{key}\""}})");
}

} // namespace
} // namespace troupe::transport::outside
