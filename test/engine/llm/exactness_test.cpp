#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <catch2/catch.hpp>

#include "engine/llm/llm_engine.hpp"
#include "test/engine/llm/engine_client.hpp"
#include "test/support/models.hpp"

namespace troupe::engine {
namespace {

using test::engine_client;
using test::joined;
using test::outcome;
using test::text;

replica_spec tiny(const std::string& model, quantization quantize = quantization::none) {
  return {.source = {.folder = test::tiny_model(model)},
          .quantize = quantize,
          .grant = {.threads = 1, .memory_bytes = 1ULL << 30U},
          .kv_blocks = 64};
}

/// Runs the calling test for each way of attending and of mixing, in each precision.
replica_spec each_model() {
  const auto model = GENERATE(as<std::string>{}, "llama", "mistral", "qwen3", "qwen3-moe", "gpt2");
  const auto quantize = GENERATE(quantization::none, quantization::int8);
  return tiny(model, quantize);
}

/// Prompts around the edges of blocks, some with a common start, under varied sampling.
std::vector<sequence_request> workload() {
  std::vector<sequence_request> requests{
      {.prompt = text(1, 1), .sampling = {.temperature = 0}},
      {.prompt = text(63, 2), .sampling = {.top_p = 0.9F, .seed = 1}},
      {.prompt = text(64, 3), .sampling = {.repetition_penalty = 1.3F, .top_k = 20, .seed = 2}},
      {.prompt = text(129, 4), .sampling = {.frequency_penalty = 0.5F}, .score_prompt = true},
      {.prompt = text(250, 4), .sampling = {.seed = 3}},
      {.prompt = text(250, 4), .sampling = {.seed = 3, .choice = 1}},
      {.prompt = joined(text(70, 4), text(110, 5)), .sampling = {.min_p = 0.05F}},
  };
  for (auto& request : requests) {
    request.max_tokens = 20;
    request.top_logprobs = 5;
  }
  return requests;
}

/// One at a time, with nothing from the cache.
std::vector<outcome> run_alone(const replica_spec& spec, std::vector<sequence_request> requests) {
  engine_client client(load_executor(spec));
  std::vector<outcome> results;
  for (auto& request : requests) {
    request.cache_scope = std::to_string(results.size());
    results.push_back(client.run(request));
    REQUIRE(results.back().cached_tokens == 0U);
    REQUIRE(results.back().tokens.size() == request.max_tokens);
  }
  return results;
}

void check_same(const std::vector<outcome>& got, const std::vector<outcome>& expected) {
  REQUIRE(got.size() == expected.size());
  for (std::size_t request = 0; request < got.size(); ++request) {
    CAPTURE(request);
    CHECK(got[request].same_answer(expected[request]));
  }
}

/// The same device in smaller steps, so that prompts are cut elsewhere.
class small_steps : public executor {
public:
  small_steps(const replica_spec& spec, std::uint32_t tokens)
      : device_(load_executor(spec)), tokens_(tokens) {}

  [[nodiscard]] const replica_facts& facts() const override { return device_->facts(); }
  [[nodiscard]] std::uint32_t step_tokens() const override { return tokens_; }
  std::vector<scored_token> run(const step_batch& batch) override { return device_->run(batch); }
  [[nodiscard]] pool_memory pool() override { return device_->pool(); }
  void discard(std::span<const block_id> blocks) override { device_->discard(blocks); }

protected:
  executor& device() { return *device_; }

private:
  std::unique_ptr<executor> device_;
  std::uint32_t tokens_;
};

TEST_CASE("answers are bit-equal alone and in a batch, cached or not, on any threads") {
  auto spec = each_model();
  const auto alone = run_alone(spec, workload());
  CHECK(alone[4].ids() != alone[5].ids());
  for (spec.grant.threads = 1; spec.grant.threads <= 3; ++spec.grant.threads) {
    CAPTURE(spec.source.folder, spec.quantize, spec.grant.threads);
    engine_client client(load_executor(spec));
    check_same(client.run_together(workload()), alone);
    const auto cached = client.run_together(workload());
    check_same(cached, alone);
    CHECK(cached[3].prompt_scores.size() == 128);
    CHECK(cached[4].cached_tokens == 192U);
    CHECK(client.load().kv_blocks_held == 0);
  }
}

TEST_CASE("answers are bit-equal however prompts are cut") {
  const auto spec = each_model();
  const auto alone = run_alone(spec, workload());
  for (const auto step_tokens : {2U, 17U, 64U}) {
    CAPTURE(spec.source.folder, spec.quantize, step_tokens);
    engine_client client(std::make_unique<small_steps>(spec, step_tokens));
    check_same(client.run_together(workload()), alone);
  }
}

/// Gives up every other step, each at another point.
class fickle_steps : public small_steps {
public:
  using small_steps::small_steps;

  std::optional<std::vector<scored_token>> try_run(const step_batch& batch,
                                                   const interruption& /*should_stop*/) override {
    const double end = ++steps_ % 2 == 0 ? 1 : (steps_ % 7) / 8.0;
    return device().try_run(batch, [&](double done) { return done >= end; });
  }

private:
  int steps_ = 0;
};

TEST_CASE("answers are bit-equal though steps are given up") {
  const auto spec = each_model();
  CAPTURE(spec.source.folder, spec.quantize);
  engine_client client(std::make_unique<fickle_steps>(spec, 100));
  auto requests = workload();
  requests[2].is_guaranteed = true;
  check_same(client.run_together(requests), run_alone(spec, workload()));
}

TEST_CASE("scoring a text as a prompt gives the bits that decoding it gave") {
  const auto spec = each_model();
  CAPTURE(spec.source.folder, spec.quantize);
  engine_client client(load_executor(spec));
  const auto decoded = client.run({.prompt = text(40, 1), .max_tokens = 100, .top_logprobs = 5});
  const sequence_request echo{
      .prompt = joined(text(40, 1), decoded.ids()), .top_logprobs = 5, .score_prompt = true};
  const auto scores = client.run(echo).prompt_scores;
  REQUIRE(scores.size() == 139);
  CHECK(std::vector(scores.begin() + 39, scores.end()) == decoded.tokens);
}

TEST_CASE("answers are bit-equal after preemption") {
  auto spec = each_model();
  CAPTURE(spec.source.folder, spec.quantize);
  std::vector<sequence_request> requests;
  requests.reserve(3);
  for (std::uint32_t seed = 0; seed < 3; ++seed) {
    requests.push_back({.prompt = text(30 + seed, seed), .max_tokens = 250, .top_logprobs = 2});
  }
  const auto alone = run_alone(spec, requests);
  spec.kv_blocks = 6;
  engine_client client(load_executor(spec));
  check_same(client.run_together(requests), alone);
  CHECK(client.load().preemptions > 0);
  CHECK(client.load().kv_blocks_held == 0);
}

TEST_CASE("a stream resumed on another replica goes on bit for bit") {
  auto spec = each_model();
  CAPTURE(spec.source.folder, spec.quantize);
  auto requests = workload();
  auto expected = run_alone(spec, requests);
  for (std::size_t index = 0; index < requests.size(); ++index) {
    const auto delivered = 2 + 3 * index;
    requests[index].generated = expected[index].ids();
    requests[index].generated.resize(delivered);
    auto& tokens = expected[index].tokens;
    tokens.erase(tokens.begin(), tokens.begin() + static_cast<std::ptrdiff_t>(delivered));
  }
  spec.grant.threads = 2;
  check_same(engine_client(load_executor(spec)).run_together(requests), expected);
}

TEST_CASE("what fits the model's context but not the pool is refused, and blocks nobody") {
  auto spec = tiny("llama");
  spec.kv_blocks = 2;
  engine_client client(load_executor(spec));
  const auto results = client.run_together({
      {.prompt = text(129, 1), .max_tokens = 1},
      {.prompt = {1'000'000}, .max_tokens = 1},
      {.prompt = text(100, 1), .max_tokens = 28},
  });
  CHECK(results[0].ended_by(finish_reason::invalid));
  CHECK_THAT(results[0].end.value_or(sequence_end{}).detail,
             Catch::Contains("129") && Catch::Contains("128"));
  CHECK(results[1].ended_by(finish_reason::invalid));
  CHECK(results[2].tokens.size() == 28);
}

TEST_CASE("a real model's answers are bit-equal alone and in a batch") {
  const replica_spec spec{.source = {.folder = test::real_model(test::smollm2)},
                          .quantize = GENERATE(quantization::none, quantization::int8),
                          .grant = {.threads = 1, .memory_bytes = 2ULL << 30U},
                          .kv_blocks = 32};
  auto requests = workload();
  for (auto& request : requests) {
    request.max_tokens = 4;
  }
  auto threaded = spec;
  threaded.grant.threads = 2;
  check_same(engine_client(load_executor(threaded)).run_together(requests),
             run_alone(spec, requests));
}

} // namespace
} // namespace troupe::engine
