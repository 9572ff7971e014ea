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
std::uint64_t count_parameters(const engine::checkpoint& model) {
  std::uint64_t count = size_of(model.token_embedding);
  count += model.output ? size_of(*model.output) : 0;
  for (const engine::layer_weights& layer : model.layers) {
    count += size_of(layer.query.weight) + size_of(layer.key.weight) + size_of(layer.value.weight);
    count += size_of(layer.attention_output.weight);
    for (const engine::feed_forward_weights& block : layer.feed_forward) {
      count += size_of(block.up.weight) + size_of(block.down.weight);
      count += block.gate ? size_of(block.gate->weight) : 0;
    }
  }
  return count;
}

} // namespace

fetched_model measure(const transport::resolved_model& found) {
  fetched_model model{.source = found.source, .file_bytes = found.bytes};
  if (model.source.runtime == config::runtime_kind::troupe) {
    model.parameters = count_parameters(engine::open_checkpoint(model.source));
  }
  return model;
}

fetched_model measure(const engine::model_source& source) {
  const bool is_counted = source.runtime == config::runtime_kind::troupe;
  return measure(
      transport::resolved_model{.source = source, .bytes = is_counted ? 0 : file_bytes_of(source)});
}

} // namespace troupe::actors
