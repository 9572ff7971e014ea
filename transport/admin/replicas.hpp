#pragma once

#include <span>
#include <string>

#include "cluster/types/views.hpp"

namespace troupe::transport::admin {

/// The body of `GET /admin/v1/replicas`.
std::string encode_replicas(std::span<const cluster::replica_view> replicas);

} // namespace troupe::transport::admin
