#pragma once

#include <prometheus/registry.h>

#include "cluster/types/scaling.hpp"

namespace troupe::transport::telemetry {

/// Gauges of the whole cluster, the same on every node. `registry` is for one scrape, so that
/// deleted endpoints and nodes leave no series behind.
void add_scaling_metrics(const cluster::scaling_report& report, prometheus::Registry& registry);

} // namespace troupe::transport::telemetry
