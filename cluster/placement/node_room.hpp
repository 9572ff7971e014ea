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

/// Why the node has no room for `candidate`, with the numbers. Absent if it has.
std::optional<std::string> lack_of_room(machine_capacity machine,
                                        std::span<const assignment> placed,
                                        const assignment& candidate);

/// Gives a waiting predictor or remote model what suits the size of its files, and each waiting LLM
/// an equal part of the other cores, and of three quarters of the free memory: a prefix cache grows
/// to fill whatever it is given. Grants never change, so with `keeps_room` none takes more than an
/// eighth of the memory, and later replicas find some.
void fill_grants(machine_capacity machine, std::span<assignment> placed, bool keeps_room);

} // namespace troupe::cluster
