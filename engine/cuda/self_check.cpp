#include "engine/cuda/self_check.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "engine/cpu/forward/forward_pass.hpp"
#include "engine/cpu/kernels/selection.hpp"
#include "engine/cuda/forward/model_runner.hpp"
#include "engine/model/random_checkpoint.hpp"
#include "engine/sampling/sampler.hpp"
#include "engine/types/failures.hpp"

namespace troupe::engine::cuda {
namespace {

/// A long chunk, a short one and a decode take different kernels.
constexpr std::array<std::uint32_t, 3> chunks{100, 12, 1};
constexpr std::uint32_t passage_tokens = 114;
constexpr std::uint32_t scored_rows = 4;
/// In nats. Rounding makes a tenth of it, and a wrong kernel several times as much.
constexpr float allowed_difference = 0.4F;

architecture tiny_relative(architecture shape) {
  layer_shape layer{.feed_forward_size = 96};
  shape.vocabulary_size = 200;
  shape.max_context = 2 * block_tokens;
  shape.hidden_size = 96;
  shape.heads = 2;
  shape.kv_heads = 1;
  shape.attention_scale = 1 / std::sqrt(static_cast<float>(shape.head_size));
  // With all of them chosen, no rounding can change the choice.
  const bool has_experts = std::ranges::any_of(
      shape.layers, [](const layer_shape& each) { return each.routing.has_value(); });
  shape.layers.assign(2, layer);
  if (has_experts) {
    shape.layers.back().routing = expert_routing{.experts = 3, .active = 3};
  }
  return shape;
}

/// `run` takes a step and returns its scores.
template <class Run>
std::vector<scored_token> score_passage(std::uint32_t vocabulary, const Run& run) {
  std::array<token_id, passage_tokens> tokens{};
  std::ranges::generate(tokens, [&, next = 0U]() mutable { return (next += 37) % vocabulary; });
  const std::array blocks{block_id{1}, block_id{0}};
  std::vector<scored_token> scores;
  std::uint32_t first = 0;
  for (const std::uint32_t count : chunks) {
    step_batch batch{.segments = {{first, std::span(tokens).subspan(first, count), blocks}}};
    for (std::uint32_t row = count - std::min(count, scored_rows); row < count; ++row) {
      batch.readouts.push_back({.row = row, .given = tokens[first + row + 1]});
    }
    std::ranges::move(run(batch), std::back_inserter(scores));
    first += count;
  }
  return scores;
}

std::vector<scored_token> score_on_cpu(const checkpoint& source) {
  cpu::packed_model model;
  const cpu::packing_plan plan = cpu::arrange(source, quantization::none, model);
  const cpu::mapping weights = cpu::mapping::anonymous(plan.bytes());
  static_cast<void>(plan.fill({0, plan.bytes()}, weights.data()));
  plan.bind(weights.data());
  cpu::compute compute(cpu::choose_kernels(cpu::supported_kernels(), std::nullopt), 1);
  const cpu::kv_pool pool(model, 2);
  cpu::forward_pass pass(model, pool, compute);
  const std::uint32_t vocabulary = source.shape.vocabulary_size;
  return score_passage(vocabulary, [&](const step_batch& batch) {
    const bool is_done = pass.run(batch, [](double /*done*/) { return false; });
    invariant(is_done, "only an interruption ends a step early");
    const cpu::float_rows logits = pass.logits({0, batch.readouts.size()});
    std::vector<scored_token> scores;
    scores.reserve(batch.readouts.size());
    for (const readout& request : batch.readouts) {
      scores.push_back(sampler().read({logits[scores.size()], vocabulary}, request));
    }
    return scores;
  });
}

} // namespace

void check_against_cpu(const gpu& device, const architecture& like, quantization format) {
  const checkpoint source = random_checkpoint(tiny_relative(like));
  model_runner runner(device, source, {.format = format, .step_tokens = chunks[0], .blocks = 2});
  const std::vector<scored_token> found = score_passage(
      source.shape.vocabulary_size, [&](const step_batch& batch) { return runner.run(batch); });
  const std::vector<scored_token> expected = score_on_cpu(source);
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const float ours = found[index].logprob.value();
    const float right = expected[index].logprob.value();
    if (!(std::abs(ours - right) <= allowed_difference)) {
      throw self_check_error(fmt::format(
          "GPU {} ({}) fails its self-check: a log probability is {:.3f} there and {:.3f} on the "
          "CPU; run tools/gpu-check on it, or use another GPU",
          device.facts().index, device.facts().name, ours, right));
    }
  }
}

} // namespace troupe::engine::cuda
