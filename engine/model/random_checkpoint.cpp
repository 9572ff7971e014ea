#include "engine/model/random_checkpoint.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "engine/sampling/random_draws.hpp"
#include "engine/types/bf16.hpp"

namespace troupe::engine {
namespace {

/// Each row is a stretch of one table of noise, so billions of weights take only seconds.
class tensor_maker {
public:
  explicit tensor_maker(const architecture& shape) : has_biases_(shape.norm == norm_kind::layer) {
    std::size_t widest = std::max(shape.hidden_size, shape.heads * shape.head_size);
    for (const layer_shape& layer : shape.layers) {
      widest = std::max<std::size_t>(widest, layer.feed_forward_size);
    }
    random_draws random(0, 0, 0);
    noise_->resize(starts + widest);
    // Uniform, with a variance of 1.
    std::ranges::generate(*noise_, [&] { return std::sqrt(12.0) * (random.next() - 0.5); });
  }

  weight_tensor tensor(std::uint32_t rows, std::uint32_t columns, float spread, float mean = 0) {
    const auto read = [=, noise = noise_, number = ++tensors_](std::uint32_t row,
                                                               std::span<float> out) {
      const auto start = static_cast<std::size_t>(random_draws(1, number, row).next() * starts);
      std::ranges::transform(std::span(*noise).subspan(start, out.size()), out.begin(),
                             [&](float value) { return to_float(to_bf16(mean + spread * value)); });
    };
    return {rows, columns, read};
  }

  linear_weights linear(std::uint32_t outputs, std::uint32_t inputs, float gain = 1) {
    return {tensor(outputs, inputs, gain / std::sqrt(static_cast<float>(inputs))), bias(outputs)};
  }

  norm_weights norm(std::uint32_t size) { return {tensor(1, size, 0.2F, 1), bias(size)}; }

private:
  static constexpr std::size_t starts = 1 << 18;

  std::optional<weight_tensor> bias(std::uint32_t size) {
    return has_biases_ ? std::optional(tensor(1, size, 0.2F)) : std::nullopt;
  }

  bool has_biases_;
  std::shared_ptr<std::vector<float>> noise_ = std::make_shared<std::vector<float>>();
  std::uint32_t tensors_ = 0;
};

layer_weights random_layer(tensor_maker& make, const architecture& shape, const layer_shape& own) {
  const std::uint32_t hidden = shape.hidden_size;
  const std::uint32_t inner = own.feed_forward_size;
  const std::uint32_t queries = shape.heads * shape.head_size;
  const std::uint32_t keys = shape.kv_heads * shape.head_size;
  // Sharp attention, so that a wrong key shows.
  layer_weights layer{.attention_norm = make.norm(hidden),
                      .query = make.linear(queries, hidden, 2),
                      .key = make.linear(keys, hidden),
                      .value = make.linear(keys, hidden),
                      .attention_output = make.linear(hidden, queries),
                      .feed_forward_norm = make.norm(hidden)};
  if (own.routing) {
    layer.query_norm = make.norm(shape.head_size);
    layer.key_norm = make.norm(shape.head_size);
    layer.router = make.linear(own.routing->experts, hidden);
  }
  layer.feed_forward.resize(own.routing ? own.routing->experts : 1);
  for (feed_forward_weights& block : layer.feed_forward) {
    if (shape.feed_forward == feed_forward_kind::gated_silu) {
      block.gate = make.linear(inner, hidden);
    }
    block.up = make.linear(inner, hidden);
    block.down = make.linear(hidden, inner);
  }
  return layer;
}

} // namespace

checkpoint random_checkpoint(architecture shape) {
  tensor_maker make(shape);
  checkpoint model{.token_embedding = make.tensor(shape.vocabulary_size, shape.hidden_size, 1),
                   .final_norm = make.norm(shape.hidden_size),
                   .output = make.linear(shape.vocabulary_size, shape.hidden_size, 2).weight};
  if (!shape.rotary) {
    model.position_embedding = make.tensor(shape.max_context, shape.hidden_size, 1);
  }
  for (const layer_shape& layer : shape.layers) {
    model.layers.push_back(random_layer(make, shape, layer));
  }
  model.shape = std::move(shape);
  return model;
}

} // namespace troupe::engine
