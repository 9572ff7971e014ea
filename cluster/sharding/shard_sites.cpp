#include "cluster/sharding/shard_sites.hpp"

#include "cluster/cost/endpoint_terms.hpp"
#include "cluster/cost/prices.hpp"

namespace troupe::cluster {

sites_by_domain shard_sites(const cluster_view& view) {
  const auto terms = terms_in(view);
  sites_by_domain sites;
  for (const node_view& node : view.nodes) {
    if (!node.is_alive()) {
      continue;
    }
    const config::node_settings& settings = node.status.settings;
    for (const replica_view& replica : node.status.replicas) {
      if (replica.state != replica_state::ready || replica.role == replica_role::prefill) {
        continue;
      }
      const auto priced = terms.find(replica.id.endpoint);
      const double speed = priced != terms.end()
                               ? units_per_minute(costs_of(replica), priced->second.prices)
                               : reference_units_per_minute;
      sites[{replica.id.endpoint, settings.region}].push_back(
          {{replica.id, node.name()}, settings.rack, speed});
    }
  }
  return sites;
}

} // namespace troupe::cluster
