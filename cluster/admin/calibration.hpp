#pragma once

#include <string>
#include <vector>

#include "cluster/types/admin_command.hpp"
#include "cluster/types/cluster_view.hpp"
#include "cluster/types/event.hpp"

// How an endpoint comes by its prices, and its replicas by their ratings.

namespace troupe::cluster {

/// Gives prices to each endpoint that has none and a measured replica, and rates each kind of
/// replica that is new. It moves no version, being no operator's change. Returns what is to be
/// recorded once the state is stored: nothing if it is as it was.
std::vector<event> adopt_measurements(desired_state& state, const cluster_view& view);

/// Also rates the endpoint's replicas anew. Throws `admin_error`.
void recalibrate(endpoint_record& endpoint, const recalibrate_endpoint& command,
                 const cluster_view& view);

/// For a person.
std::string to_string(const price_list& prices);

} // namespace troupe::cluster
