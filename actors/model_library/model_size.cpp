#include "actors/model_library/model_size.hpp"

#include "actors/model_library/find_model.hpp"
#include "engine/model/checkpoint.hpp"

namespace troupe::actors {
namespace {

using cluster::fetched_model;

std::uint64_t size_of(const engine::weight_tensor& matrix) {
  return std::uint64_t{matrix.rows} * matrix.columns;
}

/// Norms, biases and routers are too small to count.
void count_parameters(const engine::checkpoint& source, fetched_model& model) {
  engine::model_outline& outline = model.outline = {source.shape.heads, source.shape.kv_heads};
  outline.table_parameters =
      size_of(source.token_embedding) + (source.output ? size_of(*source.output) : 0);
  for (const engine::layer_weights& layer : source.layers) {
    outline.query_parameters +=
        size_of(layer.query.weight) + size_of(layer.attention_output.weight);
    outline.kv_parameters += size_of(layer.key.weight) + size_of(layer.value.weight);
    for (const engine::feed_forward_weights& block : layer.feed_forward) {
      model.parameters += size_of(block.up.weight) + size_of(block.down.weight);
      model.parameters += block.gate ? size_of(block.gate->weight) : 0;
    }
  }
  model.parameters += outline.table_parameters + outline.query_parameters + outline.kv_parameters;
}

} // namespace

fetched_model measure(const transport::resolved_model& found) {
  fetched_model model{.source = found.source, .file_bytes = found.bytes};
  if (model.source.runtime == config::runtime_kind::troupe) {
    count_parameters(engine::open_checkpoint(model.source), model);
  }
  return model;
}

fetched_model measure(const engine::model_source& source) {
  const bool is_counted = source.runtime == config::runtime_kind::troupe;
  return measure(
      transport::resolved_model{.source = source, .bytes = is_counted ? 0 : file_bytes_of(source)});
}

} // namespace troupe::actors
