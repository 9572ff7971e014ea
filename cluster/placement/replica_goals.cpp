#include "cluster/placement/replica_goals.hpp"

#include <algorithm>

#include "cluster/placement/sold_capacity.hpp"
#include "config/replica_counts.hpp"

namespace troupe::cluster {

std::uint32_t wanted_replicas(const endpoint_record& endpoint, replica_group group,
                              const scaling_advice& advice, const desired_state& state,
                              const cluster_view& view) {
  const config::endpoint_settings& settings = endpoint.settings;
  const auto found = advice.endpoints.find(settings.name);
  const endpoint_advice counts =
      found != advice.endpoints.end() ? found->second : endpoint_advice{.decoders = 1};
  if (group == replica_group::decoders) {
    return std::max(std::min(counts.decoders, config::most_decoders(settings)),
                    replica_floor(endpoint, state, view));
  }
  const auto& split = settings.split;
  return split ? std::clamp(counts.prefillers, split->prefill.min, split->prefill.max) : 0;
}

std::uint32_t replicas_for_share(std::uint32_t replicas, std::uint32_t percent) {
  return std::max(((replicas * percent) + 99) / 100, 1U);
}

} // namespace troupe::cluster
