#pragma once

#include <prometheus/registry.h>

#include "cluster/types/cluster_view.hpp"

namespace troupe::transport::telemetry {

/// The series of the view's own node, and the few of the cluster that alerts rest on. They are made
/// anew for each scrape, so that none outlives what it is about. Reads `/proc`.
void add_state_metrics(const cluster::cluster_view& view, prometheus::Registry& registry);

} // namespace troupe::transport::telemetry
