#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cluster/types/desired_state.hpp"
#include "cluster/types/scaling.hpp"

namespace troupe::transport::wire {

/// The state is one value in the store, which takes 1 MiB in one save, keys and format included.
inline constexpr std::size_t max_state_bytes = (1UL << 20U) - 256;

/// The desired state as stores and backups hold it. Every later release must decode these bytes.
std::string encode_state(const cluster::desired_state& state);

/// Throws `wire_error`.
cluster::desired_state decode_state(std::string_view bytes);

std::vector<char> encode_scaling_memory(const cluster::scaling_memory& memory);
/// Throws `wire_error`.
cluster::scaling_memory decode_scaling_memory(const std::vector<char>& bytes);

} // namespace troupe::transport::wire
