#pragma once

#include <span>
#include <string>

#include "cluster/types/capacity_report.hpp"

namespace troupe::transport::admin {

/// The body of `GET /admin/v1/capacity`.
std::string encode_capacity(std::span<const cluster::capacity_report> reports);

} // namespace troupe::transport::admin
