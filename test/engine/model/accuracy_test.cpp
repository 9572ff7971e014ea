#include <algorithm>

#include <fmt/core.h>
#include <catch2/catch.hpp>

#include "engine/llm/llm_engine.hpp"
#include "test/engine/model/support/edited_model.hpp"
#include "test/engine/model/support/fixture.hpp"

namespace troupe::test {
namespace {

using engine::quantization;

/// Bounds on the difference from transformers in float32, in nats of log probability.
struct tolerance {
  double worst = 0;
  double root_mean_square = 0;
};

constexpr tolerance bf16_tolerance{.worst = 0.2, .root_mean_square = 0.03};
/// GPT-2 is stored in float32, so its weights are rounded too, and thousands of scores are
/// compared.
constexpr tolerance real_bf16_tolerance{.worst = 0.5, .root_mean_square = 0.03};
constexpr tolerance int8_tolerance{.worst = 0.6, .root_mean_square = 0.12};

passage_scores score(engine::executor& device, const passage& text) {
  const std::span<const engine::token_id> tokens = text.tokens;
  const auto scored = static_cast<std::uint32_t>(text.expected.size());
  std::vector<engine::block_id> blocks;
  for (std::uint32_t index = 0; index * engine::block_tokens < scored; ++index) {
    blocks.push_back(engine::block_id{index});
  }
  const engine::sampling_params sampling;
  passage_scores scores;
  for (std::uint32_t first = 0; first < scored; first += device.step_tokens()) {
    const std::uint32_t count = std::min(device.step_tokens(), scored - first);
    engine::step_batch batch{.segments = {{first, tokens.subspan(first, count), blocks}}};
    for (std::uint32_t row = 0; row < count; ++row) {
      const std::uint32_t position = first + row;
      const bool has_alternatives = !text.expected[position].alternatives.empty();
      batch.readouts.push_back({.row = row,
                                .sampling = &sampling,
                                .history = tokens.first(position + 1),
                                .prompt_tokens = position + 1,
                                .given = tokens[position + 1],
                                .top_logprobs = has_alternatives ? alternatives_to_compute : 0});
    }
    std::ranges::move(device.run(batch), std::back_inserter(scores));
  }
  return scores;
}

deviation measure(const fixture& reference, quantization quantize) {
  const auto device = engine::load_executor({.source = reference.source,
                                             .quantize = quantize,
                                             .grant = {.threads = 2, .memory_bytes = 2ULL << 30U},
                                             .kv_blocks = 64});
  std::vector<passage_scores> scores;
  scores.reserve(reference.passages.size());
  for (const passage& text : reference.passages) {
    scores.push_back(score(*device, text));
  }
  return compare(reference, scores);
}

void check_within(const deviation& found, tolerance allowed) {
  CHECK(found.worst < allowed.worst);
  CHECK(found.root_mean_square < allowed.root_mean_square);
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
  check_within(measure(reference, quantization::none), bf16_tolerance);
  check_within(measure(reference, quantization::int8), int8_tolerance);
}

TEST_CASE("real models agree with transformers") {
  const std::string name = GENERATE("real-smollm2", "real-gpt2");
  CAPTURE(name);
  const fixture reference = read_fixture(name);
  const deviation bf16 = measure(reference, quantization::none);
  check_within(bf16, real_bf16_tolerance);
  CHECK(bf16.perplexity == Approx(reference.perplexity).epsilon(0.003));
  const deviation int8 = measure(reference, quantization::int8);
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
  const deviation found = measure(reference, quantization::none);
  CHECK(found.worst > bf16_tolerance.worst);
  CHECK(found.root_mean_square > bf16_tolerance.root_mean_square);
}

TEST_CASE("print the accuracy of each model", "[.report]") {
  std::vector<std::string> names = tiny_fixture_names();
  names.insert(names.end(), {"real-smollm2", "real-gpt2"});
  for (const std::string& name : names) {
    const fixture reference = read_fixture(name);
    for (const quantization quantize : {quantization::none, quantization::int8}) {
      const deviation found = measure(reference, quantize);
      fmt::print("{:22} {}  worst {:.4f}  rms {:.4f}  perplexity {:.3f} against {:.3f}\n", name,
                 quantize == quantization::int8 ? "int8" : "bf16", found.worst,
                 found.root_mean_square, found.perplexity, reference.perplexity);
    }
  }
}

} // namespace troupe::test
