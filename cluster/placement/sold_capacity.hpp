#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

#include "cluster/types/cluster_view.hpp"

// What sold model units ask of a cluster. Only replicas that decode count towards them: a tenant
// may spend all of its units on output, with which a prefill replica is no help.

namespace troupe::cluster {

/// Sums of fractions may come out this much too high.
inline constexpr double units_tolerance = 1e-6;

/// By tenant.
std::map<std::string, double> sales_of(const desired_state& state, const std::string& endpoint);
double sold_units(const desired_state& state, const std::string& endpoint);

/// With the rate left at that of the reference replica.
replica_rating kind_of(const assignment& replica, const std::string& node);
/// The endpoint's rating of that kind of replica, or null.
const replica_rating* find_rating(const endpoint_record& endpoint, const replica_rating& kind);
/// Of its kind, or 100 until that has been measured.
double rated_units(const endpoint_record& endpoint, const assignment& replica,
                   const std::string& node);

/// How many decoders the endpoint is to have: its minimum, or up to its maximum as many as it takes
/// to deliver what is sold. The slowest are counted first, so that any of the others can be retired
/// without raising the floor again.
std::uint32_t replica_floor(const endpoint_record& endpoint, const desired_state& state,
                            const cluster_view& view);

/// How many model units a minute of an endpoint may be sold in all.
struct sale_limits {
  /// If it ran its maximum of replicas.
  double by_maximum = 0;
  /// On the cores and memory of the nodes that are up, after the sales of other endpoints.
  double by_hardware = 0;
  /// What a further replica is taken to need.
  std::uint32_t cores_per_replica = 1;

  [[nodiscard]] double sellable() const { return std::min(by_maximum, by_hardware); }
};

/// `state` may be ahead of the view.
sale_limits sale_limits_of(const endpoint_record& endpoint, const desired_state& state,
                           const cluster_view& view);

} // namespace troupe::cluster
