#pragma once

#include <optional>
#include <string>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// What the live ingresses have seen of one revision in the endpoint's rollout.
revision_trial trial_of(const endpoint_record& endpoint, std::uint64_t revision,
                        const cluster_view& view);

/// How `fresh` is worse than `proven`, with the numbers. Absent if it is not, or not clearly.
std::optional<std::string> how_worse(const revision_trial& fresh, const revision_trial& proven);

/// For a revision that has nothing to be compared with: it has failed most of its requests.
std::optional<std::string> how_broken(const revision_trial& fresh);

} // namespace troupe::cluster
