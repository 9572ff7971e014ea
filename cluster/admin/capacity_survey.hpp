#pragma once

#include <vector>

#include "cluster/types/capacity_report.hpp"
#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// One for each endpoint.
std::vector<capacity_report> survey_capacity(const cluster_view& view);

} // namespace troupe::cluster
