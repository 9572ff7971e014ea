#pragma once

#include <optional>
#include <span>
#include <string>

#include "cluster/types/node_order.hpp"

namespace troupe::cluster {

// How the workers on one node divide its GPUs. They share a GPU's time, but never its memory. The
// ranks of one replica get a GPU each, and the replicas of one revision too while there are enough.

/// Whether our own engine could run on one of them, if all were sound.
bool suits_own_engine(const engine::gpu_inventory& machine);

/// Whether one of those that it has been granted is set aside.
bool has_troubled_gpu(const engine::gpu_inventory& machine, const assignment& worker);

/// How much of such GPUs it would take, in a cluster. 1 is a whole one.
double gpu_share_of(const engine::gpu_inventory& machine, const assignment& worker);

/// Why the GPUs have no room for `candidate`, with the numbers. Absent if they have, or it needs
/// none.
std::optional<std::string> lack_of_gpus(const engine::gpu_inventory& machine,
                                        std::span<const assignment> placed,
                                        const assignment& candidate);

/// Gives GPUs to those that wait for some. An LLM that names no share takes an equal part of what
/// is free on its GPU. With `keeps_room` a small one takes only what it can use well.
void fill_gpu_grants(const engine::gpu_inventory& machine, std::span<assignment> placed,
                     bool keeps_room);

} // namespace troupe::cluster
