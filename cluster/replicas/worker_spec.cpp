#include "cluster/replicas/worker_spec.hpp"

#include <utility>

#include "cluster/models/fetch_order.hpp"
#include "cluster/types/media_pool.hpp"
#include "config/address.hpp"
#include "config/runtime_rules.hpp"

namespace troupe::cluster {

std::optional<engine::replica_spec> worker_spec(const assignment& order, const cluster_view& view) {
  const config::endpoint_settings& settings = order.settings;
  const auto found = view.sources.find(
      source_key({owner_of(order.replica.endpoint), order.revision, settings.model}));
  // A node builds a Python environment only once it has a replica to run in it.
  if (found == view.sources.end() || lacks_python(found->second) ||
      (order.is_on_gpu && order.grant.gpus.empty())) {
    return std::nullopt;
  }
  engine::model_source source = found->second;
  config::runtime_settings runtime = settings.runtime;
  source.runtime = runtime.kind.value_or(source.runtime);
  runtime.kind = source.runtime;
  const config::node_settings& node = view.own().settings;
  const config::port_range ports = node.transfer_ports.value_or(config::port_range{});
  const bool is_int8 = settings.quantize == config::quantize_choice::int8;
  std::vector<engine::kv_peer> ranks;
  ranks.reserve(order.ranks.size());
  for (std::uint32_t rank = 0; rank < order.ranks.size(); ++rank) {
    ranks.push_back({order.ranks[rank].node, to_string(order.replica.at_rank(rank))});
  }
  return engine::replica_spec{
      .source = std::move(source),
      .quantize = is_int8 ? engine::quantization::int8 : engine::quantization::none,
      .max_context = settings.max_context,
      .grant = order.grant,
      .kv_blocks = settings.kv_blocks,
      .site = {config::transfer_host(node), ports.first, ports.last},
      .runtime = std::move(runtime),
      .endpoint = settings.name,
      .model = settings.model,
      .is_cpu_only = config::asks_for_cpu(settings),
      .ranks = std::move(ranks),
      .own_rank = order.replica.rank};
}

} // namespace troupe::cluster
