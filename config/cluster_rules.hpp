#pragma once

#include <vector>

#include "config/cluster_settings.hpp"
#include "config/document/entry.hpp"

// The rules that span several tables of a file. They report to the entries, and pass over a setting
// that has been reported already.

namespace troupe::config {

/// The table that each item of `cluster_settings` came from, in the same order.
struct cluster_entries {
  entry root;
  std::vector<entry> nodes;
  std::vector<entry> endpoints;
  std::vector<entry> tenants;
};

/// No two nodes, endpoints or tenants share a name, and no two tenants a key.
void check_uniqueness(const cluster_settings& cluster, const cluster_entries& entries);

/// The nodes can start, find each other and elect a leader, and are not open by accident.
void check_nodes(const cluster_settings& cluster, const cluster_entries& entries);

} // namespace troupe::config
