#include "actors/replica_manager/local_plan.hpp"

#include "cluster/placement/machine_share.hpp"
#include "engine/machine/machine.hpp"
#include "engine/model/checkpoint.hpp"

namespace troupe::actors {
namespace {

std::uint64_t size_of(const engine::tensor& matrix) {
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

cluster::endpoint_plan plan_on_this_machine(const config::endpoint_settings& endpoint,
                                            const engine::model_source& source) {
  const bool is_int8 = endpoint.quantize == config::quantize_choice::int8;
  const std::uint64_t weight_bytes =
      count_parameters(engine::open_checkpoint(source)) * (is_int8 ? 1 : 2);
  const cluster::machine_capacity machine{engine::usable_physical_cores(),
                                          engine::usable_memory_bytes()};
  return {
      .endpoint = {endpoint.name, endpoint.model, source, endpoint.max_context},
      .spec = {.source = source,
               .quantize = is_int8 ? engine::quantization::int8 : engine::quantization::none,
               .max_context = endpoint.max_context,
               .kv_blocks = endpoint.kv_blocks},
      .placements = cluster::share_machine(machine, weight_bytes, endpoint.replicas),
  };
}

} // namespace troupe::actors
