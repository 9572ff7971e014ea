#include "test/engine/model/support/plain_forward.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

namespace troupe::test {
namespace {

using row = std::vector<float>;
/// One row for each token.
using rows = std::vector<row>;

float dot(const float* left, const float* right, std::size_t count) {
  float sum = 0;
  for (std::size_t index = 0; index < count; ++index) {
    sum += left[index] * right[index];
  }
  return sum;
}

void add_scaled(float* sum, const float* values, float factor, std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    sum[index] += factor * values[index];
  }
}

void add(rows& sum, const rows& values) {
  for (std::size_t token = 0; token < sum.size(); ++token) {
    add_scaled(sum[token].data(), values[token].data(), 1, sum[token].size());
  }
}

row softmax(row values) {
  const float largest = std::ranges::max(values);
  float total = 0;
  for (float& value : values) {
    value = std::exp(value - largest);
    total += value;
  }
  for (float& value : values) {
    value /= total;
  }
  return values;
}

std::vector<std::size_t> largest_of(const row& values, std::size_t count) {
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(
      order.begin(), order.begin() + static_cast<std::ptrdiff_t>(count), order.end(),
      [&](std::size_t left, std::size_t right) { return values[left] > values[right]; });
  order.resize(count);
  return order;
}

rows project(const engine::linear_weights& linear, const rows& inputs) {
  const row weight = values_of(linear.weight);
  rows outputs(inputs.size(), linear.bias ? values_of(*linear.bias) : row(linear.weight.rows));
  for (std::size_t token = 0; token < inputs.size(); ++token) {
    const std::size_t width = inputs[token].size();
    for (std::size_t output = 0; output < linear.weight.rows; ++output) {
      outputs[token][output] += dot(&weight[output * width], inputs[token].data(), width);
    }
  }
  return outputs;
}

/// Each run as long as the norm's scale is normalized by itself: a whole row, or one head.
rows normalize(const engine::architecture& shape, const engine::norm_weights& norm, rows values) {
  const row scale = values_of(norm.scale);
  const row bias = norm.bias ? values_of(*norm.bias) : row(scale.size());
  const auto size = static_cast<float>(scale.size());
  for (row& token : values) {
    for (std::size_t start = 0; start < token.size(); start += scale.size()) {
      float* run = &token[start];
      const bool centres = shape.norm == engine::norm_kind::layer;
      const float mean = centres ? std::accumulate(run, run + scale.size(), 0.0F) / size : 0;
      const float variance = dot(run, run, scale.size()) / size - mean * mean;
      const float factor = 1 / std::sqrt(variance + shape.norm_epsilon);
      for (std::size_t index = 0; index < scale.size(); ++index) {
        run[index] = (run[index] - mean) * factor * scale[index] + bias[index];
      }
    }
  }
  return values;
}

void rotate(const engine::rotary_positions& rotary, rows& values) {
  const std::size_t half = rotary.inverse_frequencies.size();
  for (std::size_t position = 0; position < values.size(); ++position) {
    for (std::size_t head = 0; head < values[position].size(); head += 2 * half) {
      for (std::size_t pair = 0; pair < half; ++pair) {
        const float angle = static_cast<float>(position) * rotary.inverse_frequencies[pair];
        const float first = values[position][head + pair] * rotary.magnitude;
        const float second = values[position][head + half + pair] * rotary.magnitude;
        values[position][head + pair] = first * std::cos(angle) - second * std::sin(angle);
        values[position][head + half + pair] = second * std::cos(angle) + first * std::sin(angle);
      }
    }
  }
}

rows attend(const engine::checkpoint& model, std::size_t layer_index, const rows& inputs) {
  const engine::architecture& shape = model.shape;
  const engine::layer_weights& layer = model.layers[layer_index];
  rows queries = project(layer.query, inputs);
  rows keys = project(layer.key, inputs);
  const rows values = project(layer.value, inputs);
  if (layer.query_norm) {
    queries = normalize(shape, *layer.query_norm, queries);
    keys = normalize(shape, *layer.key_norm, keys);
  }
  if (shape.rotary) {
    rotate(*shape.rotary, queries);
    rotate(*shape.rotary, keys);
  }
  const std::size_t size = shape.head_size;
  const std::size_t window = shape.layers[layer_index].sliding_window.value_or(shape.max_context);
  rows mixed(inputs.size(), row(shape.heads * size));
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    const std::size_t first = position + 1 - std::min(window, position + 1);
    for (std::size_t head = 0; head < shape.heads; ++head) {
      const std::size_t shared = head / (shape.heads / shape.kv_heads) * size;
      row scores(position + 1 - first);
      for (std::size_t seen = first; seen <= position; ++seen) {
        scores[seen - first] =
            shape.attention_scale * dot(&queries[position][head * size], &keys[seen][shared], size);
      }
      scores = softmax(scores);
      for (std::size_t seen = first; seen <= position; ++seen) {
        add_scaled(&mixed[position][head * size], &values[seen][shared], scores[seen - first],
                   size);
      }
    }
  }
  return project(layer.attention_output, mixed);
}

float gelu(float value) {
  const float inner =
      std::sqrt(2 / std::numbers::pi_v<float>) * (value + 0.044715F * value * value * value);
  return value / 2 * (1 + std::tanh(inner));
}

float silu(float value) {
  return value / (1 + std::exp(-value));
}

rows feed_forward(const engine::feed_forward_weights& block, const rows& inputs) {
  rows inner = project(block.up, inputs);
  const rows gates = block.gate ? project(*block.gate, inputs) : rows();
  for (std::size_t token = 0; token < inner.size(); ++token) {
    for (std::size_t index = 0; index < inner[token].size(); ++index) {
      float& value = inner[token][index];
      value = block.gate ? silu(gates[token][index]) * value : gelu(value);
    }
  }
  return project(block.down, inner);
}

rows mix_experts(const engine::layer_weights& layer, engine::expert_routing routing,
                 const rows& inputs) {
  const rows router_logits = project(*layer.router, inputs);
  rows mixed(inputs.size(), row(inputs.front().size()));
  for (std::size_t token = 0; token < inputs.size(); ++token) {
    const row shares = softmax(router_logits[token]);
    const std::vector<std::size_t> chosen = largest_of(shares, routing.active);
    float total = 0;
    for (const std::size_t expert : chosen) {
      total += shares[expert];
    }
    for (const std::size_t expert : chosen) {
      const row output = feed_forward(layer.feed_forward[expert], {inputs[token]}).front();
      add_scaled(mixed[token].data(), output.data(),
                 shares[expert] / (routing.normalize ? total : 1), output.size());
    }
  }
  return mixed;
}

rows embed(const engine::checkpoint& model, const std::vector<engine::token_id>& tokens) {
  rows states(tokens.size(), row(model.shape.hidden_size));
  rows places = states;
  for (std::uint32_t position = 0; position < tokens.size(); ++position) {
    model.token_embedding.read_row(tokens[position], states[position]);
    if (model.position_embedding) {
      model.position_embedding->read_row(position, places[position]);
    }
  }
  add(states, places);
  return states;
}

} // namespace

std::vector<float> values_of(const engine::weight_tensor& matrix) {
  std::vector<float> values(std::size_t{matrix.rows} * matrix.columns);
  for (std::uint32_t row = 0; row < matrix.rows; ++row) {
    matrix.read_row(row, std::span(values).subspan(row * matrix.columns, matrix.columns));
  }
  return values;
}

passage_scores score_plainly(const engine::checkpoint& model,
                             const std::vector<engine::token_id>& tokens) {
  const engine::architecture& shape = model.shape;
  rows states = embed(model, tokens);
  for (std::size_t index = 0; index < model.layers.size(); ++index) {
    const engine::layer_weights& layer = model.layers[index];
    add(states, attend(model, index, normalize(shape, layer.attention_norm, states)));
    const rows inputs = normalize(shape, layer.feed_forward_norm, states);
    const auto& routing = shape.layers[index].routing;
    add(states, routing ? mix_experts(layer, *routing, inputs)
                        : feed_forward(layer.feed_forward.front(), inputs));
  }
  const rows logits = project({model.output.value_or(model.token_embedding)},
                              normalize(shape, model.final_norm, states));

  passage_scores scores;
  for (std::size_t position = 0; position + 1 < tokens.size(); ++position) {
    const row chances = softmax(logits[position]);
    engine::scored_token& score = scores.emplace_back();
    score.token = tokens[position + 1];
    score.logprob = std::log(chances[score.token]);
    for (const std::size_t token : largest_of(chances, alternatives_to_compute)) {
      score.alternatives.push_back(
          {static_cast<engine::token_id>(token), std::log(chances[token])});
    }
  }
  return scores;
}

} // namespace troupe::test
