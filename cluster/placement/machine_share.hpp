#pragma once

#include <cstdint>
#include <vector>

#include "cluster/types/plan.hpp"

namespace troupe::cluster {

struct machine_capacity {
  std::uint32_t cores = 1;
  std::uint64_t memory_bytes = 0;
};

/// Divides one machine between the replicas of a model, which share one copy of its weights.
///
/// They share cores if they must, but never memory: those that do not fit get `no_room`. Each of
/// the n that fit is granted the weights and 3/4 x (memory - weights - n x overhead) / n for its KV
/// pool. The last quarter stays free, since a prefix cache grows to fill whatever it is given.
std::vector<replica_placement> share_machine(machine_capacity machine, std::uint64_t weight_bytes,
                                             std::uint32_t replicas);

} // namespace troupe::cluster
