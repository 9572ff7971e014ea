#pragma once

#include <span>
#include <string>

#include "cluster/types/load_sample.hpp"

namespace troupe::transport::admin {

/// The body of `GET /admin/v1/endpoints/NAME/history`.
std::string encode_history(std::span<const cluster::load_sample> samples);

} // namespace troupe::transport::admin
