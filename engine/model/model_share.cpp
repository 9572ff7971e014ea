#include "engine/model/model_share.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/core.h>

namespace troupe::engine {
namespace {

void keep_rows(weight_tensor& tensor, share_range rows) {
  tensor.rows = rows.count;
  tensor.read_row = [read = std::move(tensor.read_row), rows](std::uint32_t row, auto out) {
    read(rows.first + row, out);
  };
}

void keep_columns(weight_tensor& tensor, share_range columns) {
  tensor.read_row = [whole = tensor, columns](std::uint32_t row, std::span<float> out) {
    thread_local std::vector<float> values;
    values.resize(whole.columns);
    whole.read_row(row, values);
    std::copy_n(&values[columns.first], columns.count, out.begin());
  };
  tensor.columns = columns.count;
}

void keep_outputs(linear_weights& linear, share_range outputs) {
  keep_rows(linear.weight, outputs);
  if (linear.bias) {
    keep_columns(*linear.bias, outputs);
  }
}

void require_enough(std::uint32_t count, const char* parts, rank_id rank) {
  if (count < rank.count) {
    throw model_error(
        fmt::format("--tensor-parallel is {}, but a layer of the model has only {} {}", rank.count,
                    count, parts));
  }
}

void drop_tables(checkpoint& model) {
  model.shape.vocabulary_size = 1;
  model.token_embedding = {1, model.shape.hidden_size,
                           [](std::uint32_t /*row*/, auto out) { std::ranges::fill(out, 0.0F); }};
  model.position_embedding.reset();
  model.output.reset();
}

} // namespace

checkpoint share_of(checkpoint whole, rank_id rank) {
  if (rank.count == 1) {
    return whole;
  }
  architecture& shape = whole.shape;
  require_enough(shape.heads, "heads", rank);
  const auto [heads, kv_heads] = share_of_heads(rank, shape.heads, shape.kv_heads);
  shape.heads = heads.count;
  shape.kv_heads = kv_heads.count;
  for (std::size_t index = 0; index < whole.layers.size(); ++index) {
    layer_weights& layer = whole.layers[index];
    keep_outputs(layer.query, heads.times(shape.head_size));
    keep_outputs(layer.key, kv_heads.times(shape.head_size));
    keep_outputs(layer.value, kv_heads.times(shape.head_size));
    keep_columns(layer.attention_output.weight, heads.times(shape.head_size));

    std::uint32_t& size = shape.layers[index].feed_forward_size;
    require_enough(size, "feed-forward columns", rank);
    const share_range columns = share_of_columns(rank, size);
    size = columns.count;
    for (feed_forward_weights& block : layer.feed_forward) {
      if (block.gate) {
        keep_outputs(*block.gate, columns);
      }
      keep_outputs(block.up, columns);
      keep_columns(block.down.weight, columns);
    }
  }
  if (rank.is_follower()) {
    drop_tables(whole);
  }
  return whole;
}

void drop_biases_of_sums(checkpoint& share) {
  for (layer_weights& layer : share.layers) {
    layer.attention_output.bias.reset();
    for (feed_forward_weights& block : layer.feed_forward) {
      block.down.bias.reset();
    }
  }
}

} // namespace troupe::engine
