#pragma once

#include <string>

#include "cluster/types/cluster_view.hpp"

namespace troupe::transport::admin {

std::string encode_scaling(const cluster::scaling_report& report);
std::string encode_machines(const cluster::machine_outlook& outlook);

} // namespace troupe::transport::admin
