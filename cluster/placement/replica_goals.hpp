#pragma once

#include <cstdint>

#include "cluster/types/cluster_view.hpp"

// How many replicas the planner is to keep.

namespace troupe::cluster {

/// An endpoint keeps each of these at strength by itself.
enum class replica_group : std::uint8_t {
  /// Assigned `decode` or `both`. They replace each other when the endpoint is split or joined.
  decoders,
  prefillers,
};

/// The scaler's count, within the endpoint's range and no lower than its sales need. An endpoint
/// that is new to the scaler gets a replica, so that its model is tried and measured.
std::uint32_t wanted_replicas(const endpoint_record& endpoint, replica_group group,
                              const scaling_advice& advice, const desired_state& state,
                              const cluster_view& view);

/// Of `replicas`, those that serve `percent` of the requests, and at least one.
std::uint32_t replicas_for_share(std::uint32_t replicas, std::uint32_t percent);

} // namespace troupe::cluster
