#pragma once

#include <string>
#include <string_view>

#include "cluster/types/desired_state.hpp"

namespace troupe::transport::wire {

/// The desired state as stores and backups hold it. Every later release must decode these bytes.
std::string encode_state(const cluster::desired_state& state);

/// Throws `wire_error`.
cluster::desired_state decode_state(std::string_view bytes);

} // namespace troupe::transport::wire
