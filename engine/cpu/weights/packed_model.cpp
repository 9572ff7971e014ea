#include "engine/cpu/weights/packed_model.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace troupe::engine::cpu {
namespace {

std::vector<placement> in_order(std::size_t count) {
  return {{{0, count}, 0}};
}

/// Some outputs of a fused matrix.
struct part {
  const linear_weights& weights;
  std::vector<placement> outputs;
};

class arranger {
public:
  arranger(const checkpoint& source, quantization format, packed_model& model)
      : source_(source), shape_(source.shape), format_(format), model_(model) {}

  /// Matrices are laid out in the order of their use, so that reading ahead of one fetches the
  /// next.
  packing_plan run() && {
    model_.layers.resize(source_.layers.size());
    for (std::size_t index = 0; index < source_.layers.size(); ++index) {
      add_layer(source_.layers[index], model_.layers[index]);
    }
    model_.final_norm = hidden_norm(source_.final_norm);
    if (source_.output) {
      add_table(model_.output.emplace(), *source_.output, format_);
    }
    // A table that is only looked up gains no speed from int8.
    add_table(model_.token_embedding, source_.token_embedding,
              source_.output ? quantization::none : format_);
    if (source_.position_embedding) {
      add_table(model_.position_embedding.emplace(), *source_.position_embedding,
                quantization::none);
    }
    return std::move(plan_);
  }

private:
  void add_layer(const layer_weights& weights, packed_layer& layer) {
    layer.attention_norm = hidden_norm(weights.attention_norm);
    add_linear(layer.projection,
               {{weights.query, heads(shape_.heads, 0)},
                {weights.key, heads(shape_.kv_heads, shape_.heads)},
                {weights.value, heads(shape_.kv_heads, shape_.heads + shape_.kv_heads)}},
               in_order(shape_.hidden_size), format_);
    if (weights.query_norm && weights.key_norm) {
      layer.query_norm = head_norm(*weights.query_norm);
      layer.key_norm = head_norm(*weights.key_norm);
    }
    add_linear(layer.attention_output, {{weights.attention_output, in_order(shape_.hidden_size)}},
               heads(shape_.heads, 0), format_);
    layer.feed_forward_norm = hidden_norm(weights.feed_forward_norm);
    if (weights.router) {
      // It is small, and an error here picks another expert.
      add_plain(layer.router.emplace(), *weights.router, quantization::none);
    }
    layer.feed_forward.resize(weights.feed_forward.size());
    for (std::size_t index = 0; index < weights.feed_forward.size(); ++index) {
      add_feed_forward(weights.feed_forward[index], layer.feed_forward[index]);
    }
  }

  void add_feed_forward(const feed_forward_weights& weights, packed_feed_forward& block) {
    const std::size_t size = weights.up.weight.rows;
    if (weights.gate) {
      add_linear(
          block.expand,
          {{*weights.gate, alternate_groups(size, 0)}, {weights.up, alternate_groups(size, 1)}},
          in_order(shape_.hidden_size), format_, 2 * group_size);
    } else {
      add_linear(block.expand, {{weights.up, in_order(size)}}, in_order(shape_.hidden_size),
                 format_, group_size);
    }
    add_plain(block.contract, weights.down, format_);
  }

  void add_plain(packed_matrix& matrix, const linear_weights& weights, quantization format) {
    add_linear(matrix, {{weights, in_order(weights.weight.rows)}}, in_order(weights.weight.columns),
               format);
  }

  void add_table(packed_matrix& matrix, const weight_tensor& table, quantization format) {
    plan_.add(matrix, format, {{{&table, {{0, table.rows}, 0}}}, in_order(table.columns)});
  }

  /// The outputs are padded to a multiple of `unit`.
  void add_linear(packed_matrix& matrix, const std::vector<part>& parts,
                  std::vector<placement> inputs, quantization format,
                  std::size_t unit = panel_columns) {
    matrix_recipe recipe{.inputs = std::move(inputs)};
    std::size_t width = 0;
    for (const part& piece : parts) {
      for (const placement& outputs : piece.outputs) {
        recipe.outputs.push_back({&piece.weights.weight, outputs});
        width = std::max(width, round_up(outputs.target + outputs.source.count, unit));
      }
    }
    std::vector<float> bias;
    for (const part& piece : parts) {
      if (piece.weights.bias) {
        bias.resize(width);
        scatter(*piece.weights.bias, piece.outputs, bias);
      }
    }
    matrix.bias = bias.empty() ? nullptr : keep(std::move(bias));
    matrix.panels = width / panel_columns;
    plan_.add(matrix, format, std::move(recipe));
  }

  [[nodiscard]] std::vector<placement> heads(std::size_t count, std::size_t first_target) const {
    const std::size_t half = shape_.head_size / 2;
    std::vector<placement> places;
    for (std::size_t head = 0; head < count; ++head) {
      const std::size_t source = head * shape_.head_size;
      const std::size_t target = (first_target + head) * model_.head_width;
      places.push_back({{source, half}, target});
      places.push_back(
          {{source + half, shape_.head_size - half}, target + (model_.head_width / 2)});
    }
    return places;
  }

  static std::vector<placement> alternate_groups(std::size_t size, std::size_t turn) {
    std::vector<placement> places;
    for (std::size_t first = 0; first < size; first += group_size) {
      places.push_back(
          {{first, std::min(group_size, size - first)}, (2 * first) + (turn * group_size)});
    }
    return places;
  }

  normalization hidden_norm(const norm_weights& weights) {
    return norm(weights, in_order(shape_.hidden_size), model_.hidden_width, shape_.norm);
  }

  normalization head_norm(const norm_weights& weights) {
    return norm(weights, heads(1, 0), model_.head_width, norm_kind::rms);
  }

  normalization norm(const norm_weights& weights, const std::vector<placement>& places,
                     std::size_t width, norm_kind kind) {
    const auto padded = [&](const weight_tensor& values) {
      std::vector<float> target(width);
      scatter(values, places, target);
      return keep(std::move(target));
    };
    return {.scale = padded(weights.scale),
            .bias = weights.bias ? padded(*weights.bias) : nullptr,
            .size = weights.scale.columns,
            .width = width,
            .epsilon = shape_.norm_epsilon,
            .center = kind == norm_kind::layer};
  }

  static void scatter(const weight_tensor& values, const std::vector<placement>& places,
                      std::vector<float>& target) {
    std::vector<float> stored(values.columns);
    values.read_row(0, stored);
    for (const placement& place : places) {
      std::copy_n(&stored[place.source.first], place.source.count, &target[place.target]);
    }
  }

  const float* keep(std::vector<float> values) {
    return model_.vectors.emplace_back(std::move(values)).data();
  }

  const checkpoint& source_;
  const architecture& shape_;
  quantization format_;
  packed_model& model_;
  packing_plan plan_;
};

} // namespace

packing_plan arrange(const checkpoint& source, quantization format, packed_model& model) {
  model.shape = source.shape;
  model.hidden_width = round_up(source.shape.hidden_size, group_size);
  model.head_width = round_up(source.shape.head_size, head_alignment);
  if (model.head_width > max_head_width) {
    throw model_error(fmt::format("head_dim is {}, but the CPU kernels take at most {}",
                                  source.shape.head_size, max_head_width));
  }
  return arranger(source, format, model).run();
}

} // namespace troupe::engine::cpu
