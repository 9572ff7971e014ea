#pragma once

#include <optional>
#include <span>
#include <string>

#include "cluster/types/node_order.hpp"
#include "cluster/types/node_status.hpp"

namespace troupe::cluster {

// How the replicas on one node divide it. They share cores if they must, but never memory, except
// that those of one model and precision map one copy of its weights. An assignment whose grant is
// still empty has been placed, and waits for `fill_grants`.

struct memory_footprint {
  std::uint64_t own_bytes = 0;
  /// Counted once for all replicas of its model and precision on a node.
  std::uint64_t shared_bytes = 0;

  [[nodiscard]] std::uint64_t total() const { return own_bytes + shared_bytes; }
};

/// By its grant, or while it has none by the least that it could do with.
memory_footprint footprint_of(const assignment& replica);

/// Whether it waits for a grant, and takes a share of whatever the node has.
bool is_sized_by_node(const assignment& replica);

/// Whether the `resources.cpus` of all would fit without sharing.
bool has_cores(const machine_capacity& machine, std::span<const assignment> placed,
               const assignment& candidate);

/// Why the node has no room for `candidate`, with the numbers. Absent if it has.
std::optional<std::string> lack_of_room(const machine_capacity& machine,
                                        std::span<const assignment> placed,
                                        const assignment& candidate);

/// Gives a waiting predictor or remote model what suits the size of its files, and each waiting LLM
/// an equal part of the other cores, and of three quarters of the free memory: a prefix cache grows
/// to fill whatever it is given. Grants never change, so with `keeps_room` none takes more than an
/// eighth of the memory, and later replicas find some. LLM replicas that are `to_come` get their
/// parts set aside, as long as each can have a core.
void fill_grants(const machine_capacity& machine, std::span<assignment> placed, bool keeps_room,
                 std::uint32_t to_come = 0);

} // namespace troupe::cluster
