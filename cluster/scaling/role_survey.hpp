#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cluster/placement/node_room.hpp"
#include "cluster/placement/replica_goals.hpp"
#include "cluster/scaling/load_gauge.hpp"

namespace troupe::cluster {

/// What the view shows of one role of an endpoint.
struct role_survey {
  /// Of the revision that has most, ready or not.
  std::uint32_t placed = 0;
  role_supply supply;
  /// The requests at once that one is counted for while it has no target. 0 if not known.
  double assumed_requests = 0;
  /// Those that have prompts to compute at this moment.
  std::uint32_t with_prompts = 0;
  /// One has failed, and is not ready again.
  bool is_failing = false;
  /// The cores that all keep busy. Absent if that is not measured.
  std::optional<double> cpus;
  /// Of the last one seen. Absent: none is placed.
  std::optional<assignment> example;
  /// Those on their first start.
  std::vector<replica_id> starting;
  std::vector<replica_id> ready;
};

role_survey survey_role(const endpoint_record& endpoint, replica_group group,
                        const cluster_view& view);

/// Prefill replicas answer for the prompts, if the endpoint may have any.
role_demand demand_on(const config::endpoint_settings& settings, replica_group group,
                      const endpoint_demand& demand, const role_survey& survey);

} // namespace troupe::cluster
