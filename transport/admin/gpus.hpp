#pragma once

#include <string>

#include "cluster/types/cluster_view.hpp"

namespace troupe::transport::admin {

/// The GPUs of the nodes that are alive, each with the workers that have been granted a part of it.
std::string encode_gpus(const cluster::cluster_view& view);

} // namespace troupe::transport::admin
