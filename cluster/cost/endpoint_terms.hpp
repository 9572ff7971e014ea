#pragma once

#include <functional>
#include <map>
#include <string>

#include "cluster/types/cluster_view.hpp"
#include "cluster/types/model_units.hpp"

namespace troupe::cluster {

/// What an endpoint charges and promises.
struct endpoint_terms {
  price_list prices;
  latency_targets targets;
  /// Otherwise it has no reference replica yet, and these are estimates.
  bool is_calibrated = false;
  /// Otherwise the target for the first token is derived.
  bool is_wait_stated = false;
  /// What a request costs however few rows it has: its share of a batch's fixed cost.
  double least_units = 0;

  bool operator==(const endpoint_terms&) const = default;
};

/// Its measured costs, or until it has them a guess from its size.
engine::step_costs costs_of(const replica_view& replica);

/// Those that are not stated follow from how long the reference replica's steps take.
latency_targets targets_for(const config::target_settings& stated,
                            const engine::step_costs& reference);

/// By endpoint, for all that have a reference replica or a loaded one.
std::map<std::string, endpoint_terms, std::less<>> terms_in(const cluster_view& view);

} // namespace troupe::cluster
