#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "cluster/types/admin_command.hpp"
#include "cluster/types/admin_outcome.hpp"
#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// What a format from 2 on has added, in words that follow "knows nothing of".
std::string_view news_of_format(std::uint32_t format);

/// The refusal of a command that asks for what a live node's release does not know. As a leader
/// that node would drop it, and as an ingress pass over it, both without a word.
std::optional<admin_outcome> refusal_for_older_nodes(const state_command& command,
                                                     const cluster_view& view);

} // namespace troupe::cluster
