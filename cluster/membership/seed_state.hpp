#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// What a new cluster starts with.
desired_state seed_state(const config::cluster_settings& file);

/// What a leader is to begin with, when its store is empty (`stored` is then the seed at version 0)
/// or untouched: the latest state that a live node has obeyed, if that is later. So a lost disk, or
/// a new kind of store, costs no endpoint and no key.
///
/// Absent: it has to wait, for a node that is yet to be heard from or that still follows a leader.
std::optional<desired_state> recall_state(const desired_state& stored, const cluster_view& view);

/// Adds the nodes that have joined, and takes each live node's word for its own settings. Returns
/// whether that changed anything.
bool enrol_live_nodes(desired_state& state, const cluster_view& view);

/// The endpoints and tenants on which the file and the store differ, such as "endpoint chat".
std::vector<std::string> disagreements(const desired_state& seed, const desired_state& stored);

} // namespace troupe::cluster
