#include <array>
#include <cmath>
#include <numeric>

#include "engine/cuda/forward/model_runner.hpp"
#include "engine/model/random_checkpoint.hpp"
#include "test/engine/model/support/plain_forward.hpp"
#include "test/gpu/checks/checks.hpp"
#include "test/gpu/checks/shapes.hpp"

namespace troupe::test {
namespace {

using engine::token_id;

/// Three sequences in scattered blocks, which share steps in every way that has kernels of its own.
class interleaved_passages {
public:
  interleaved_passages(workbench& bench, const engine::checkpoint& model) {
    std::vector<int> free_blocks = bench.shuffled(blocks);
    for (passage& each : passages_) {
      each.tokens.resize(140);
      std::ranges::generate(each.tokens, [&] { return bench.below(model.shape.vocabulary_size); });
      each.expected = score_plainly(model, each.tokens);
      for (int count = 0; count < 3; ++count) {
        each.blocks.push_back(engine::block_id{static_cast<std::uint32_t>(free_blocks.back())});
        free_blocks.pop_back();
      }
    }
  }

  static constexpr std::uint32_t blocks = 9;

  /// So many more tokens of each. The last three are scored.
  void step(cuda::model_runner& runner, std::array<std::uint32_t, 3> counts) {
    engine::step_batch batch;
    std::vector<float> expected;
    std::uint32_t row = 0;
    for (std::size_t index = 0; index < counts.size(); ++index) {
      passage& each = passages_[index];
      const std::uint32_t end = each.done + counts[index];
      if (end > each.done) {
        batch.segments.push_back(
            {each.done, std::span(each.tokens).subspan(each.done, counts[index]), each.blocks});
      }
      for (; each.done < end; ++each.done, ++row) {
        if (each.done + 3 >= end) {
          batch.readouts.push_back({.row = row, .given = each.tokens[each.done + 1]});
          expected.push_back(each.expected[each.done].logprob.value());
        }
      }
    }
    const std::vector found = runner.run(batch);
    for (std::size_t index = 0; index < expected.size(); ++index) {
      errors_.push_back(found.at(index).logprob.value() - expected[index]);
    }
  }

  [[nodiscard]] double root_mean_square() const {
    return std::sqrt(std::inner_product(errors_.begin(), errors_.end(), errors_.begin(), 0.0) /
                     static_cast<double>(errors_.size()));
  }

private:
  struct passage {
    std::vector<token_id> tokens;
    passage_scores expected;
    std::vector<engine::block_id> blocks;
    std::uint32_t done = 0;
  };

  std::array<passage, 3> passages_;
  std::vector<double> errors_;
};

void check_model(const cuda::gpu& device, const engine::architecture& shape) {
  const engine::checkpoint model = engine::random_checkpoint(shape);
  workbench bench(device, shape.head_size);
  const interleaved_passages fresh(bench, model);
  for (const auto& [format, tolerance] :
       {std::pair(engine::quantization::none, 0.03), {engine::quantization::int8, 0.08}}) {
    cuda::model_runner runner(device, model, {format, 128, interleaved_passages::blocks});
    interleaved_passages passages = fresh;
    passages.step(runner, {120, 5, 0});
    passages.step(runner, {1, 57, 1});
    passages.step(runner, {6, 0, 2});
    for (int turn = 0; turn < 3; ++turn) {
      passages.step(runner, {1, 1, 1});
    }
    passages.step(runner, {1, 0, 0});
    expect_near(passages.root_mean_square(), 0, tolerance,
                "the error in the scores of " + shape.family);
  }
}

} // namespace

void check_logits(const cuda::gpu& device) {
  engine::architecture llama = llama_shape({.hidden = 100, .heads = 4, .kv_heads = 2});
  llama.layers[1].sliding_window = 50;
  check_model(device, llama);

  // With every expert chosen, no rounding can change the choice.
  engine::architecture mixture = llama_shape({.head_size = 80});
  mixture.family = "a mixture";
  mixture.layers[1].routing = engine::expert_routing{3, 3};
  check_model(device, mixture);

  engine::architecture gpt2 =
      llama_shape({.hidden = 45, .heads = 3, .kv_heads = 3, .head_size = 15});
  gpt2.family = "gpt2";
  gpt2.norm = engine::norm_kind::layer;
  gpt2.feed_forward = engine::feed_forward_kind::gelu;
  gpt2.rotary.reset();
  check_model(device, gpt2);
}

} // namespace troupe::test
