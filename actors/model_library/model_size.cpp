#include "actors/model_library/model_size.hpp"

#include "actors/model_library/find_model.hpp"
#include "engine/model/checkpoint.hpp"
#include "engine/model/vision_checkpoint.hpp"
#include "engine/vision/image_classifier.hpp"

namespace troupe::actors {
namespace {

using cluster::fetched_model;

std::uint64_t size_of(const engine::weight_tensor& matrix) {
  return std::uint64_t{matrix.rows} * matrix.columns;
}

std::uint64_t bytes_of_tower(const engine::checkpoint& tower) {
  std::uint64_t parameters = size_of(tower.token_embedding) + size_of(tower.output.value());
  for (const engine::layer_weights& layer : tower.layers) {
    parameters +=
        (4 * size_of(layer.query.weight)) + (2 * size_of(layer.feed_forward.front().up.weight));
  }
  return 2 * parameters;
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
    const engine::checkpoint llm = engine::open_checkpoint(model.source);
    count_parameters(llm, model);
    if (llm.shape.takes_pictures) {
      model.outline.media_bytes =
          bytes_of_tower(engine::open_vision_checkpoint(model.source.folder).tower);
    }
  } else if (engine::is_image_classifier(model.source)) {
    model.outline.media_bytes = 0;
  }
  return model;
}

fetched_model measure(const engine::model_source& source) {
  const bool is_counted = source.runtime == config::runtime_kind::troupe;
  return measure(
      transport::resolved_model{.source = source, .bytes = is_counted ? 0 : file_bytes_of(source)});
}

} // namespace troupe::actors
