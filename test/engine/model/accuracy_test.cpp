#include <fmt/core.h>
#include <catch2/catch.hpp>

#include "engine/llm/llm_engine.hpp"
#include "test/engine/model/support/edited_model.hpp"
#include "test/engine/model/support/scoring.hpp"

namespace troupe::test {
namespace {

using engine::quantization;

/// GPT-2 is stored in float32, so its weights are rounded too, and thousands of scores are
/// compared.
constexpr deviation real_bf16_bounds{.worst = 0.5, .root_mean_square = 0.03};

deviation measure_on_cpu(const fixture& reference, quantization quantize) {
  const auto device = engine::load_executor({.source = reference.source,
                                             .quantize = quantize,
                                             .grant = {.threads = 2, .memory_bytes = 2ULL << 30U},
                                             .kv_blocks = 64});
  return measure(*device, reference);
}

struct planted_fault {
  std::string model;
  std::string fields;
};

} // namespace

TEST_CASE("tiny checkpoints agree with transformers") {
  const std::string name = GENERATE(from_range(tiny_fixture_names()));
  CAPTURE(name);
  const fixture reference = read_fixture(name);
  check_within(measure_on_cpu(reference, quantization::none), bf16_bounds);
  check_within(measure_on_cpu(reference, quantization::int8), int8_bounds);
}

TEST_CASE("real models agree with transformers") {
  const std::string name = GENERATE("real-smollm2", "real-gpt2");
  CAPTURE(name);
  const fixture reference = read_fixture(name);
  const deviation bf16 = measure_on_cpu(reference, quantization::none);
  check_within(bf16, real_bf16_bounds);
  CHECK(bf16.perplexity == Approx(reference.perplexity).epsilon(0.003));
  const deviation int8 = measure_on_cpu(reference, quantization::int8);
  CHECK(int8.perplexity == Approx(reference.perplexity).epsilon(0.02));
}

TEST_CASE("one wrong setting lies outside the tolerance") {
  const auto [name, fields] = GENERATE(values<planted_fault>({
      {"llama", R"({"rope_theta": 1100})"},
      {"llama3", R"({"rope_scaling": null})"},
      {"llama-biases", R"({"rms_norm_eps": 1e-6})"},
      {"mistral", R"({"sliding_window": 41})"},
      {"qwen2", R"({"max_window_layers": 2})"},
      {"qwen2-yarn", R"({"rope_parameters": {"type": "yarn", "rope_theta": 1000, "factor": 4,
                         "original_max_position_embeddings": 128, "attention_factor": 1}})"},
      {"qwen3-moe", R"({"norm_topk_prob": false})"},
      {"qwen3-moe-stacked", R"({"num_experts_per_tok": 4})"},
      {"gpt2-prefixed", R"({"scale_attn_weights": true})"},
      {"llama-lora", R"({"alpha_pattern": {}})"},
  }));
  CAPTURE(name, fields);
  fixture reference = read_fixture(name);
  const edited_model copy(name);
  copy.set(fields);
  (reference.source.adapter ? *reference.source.adapter : reference.source.folder) = copy.path();
  const deviation found = measure_on_cpu(reference, quantization::none);
  CHECK(found.worst > bf16_bounds.worst);
  CHECK(found.root_mean_square > bf16_bounds.root_mean_square);
}

TEST_CASE("print the accuracy of each model", "[.report]") {
  std::vector<std::string> names = tiny_fixture_names();
  names.insert(names.end(), {"real-smollm2", "real-gpt2"});
  for (const std::string& name : names) {
    const fixture reference = read_fixture(name);
    for (const quantization quantize : {quantization::none, quantization::int8}) {
      const deviation found = measure_on_cpu(reference, quantize);
      fmt::print("{:22} {}  worst {:.4f}  rms {:.4f}  perplexity {:.3f} against {:.3f}\n", name,
                 quantize == quantization::int8 ? "int8" : "bf16", found.worst,
                 found.root_mean_square, found.perplexity, reference.perplexity);
    }
  }
}

} // namespace troupe::test
