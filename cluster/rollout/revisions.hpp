#pragma once

#include <array>
#include <cstdint>

#include "cluster/types/cluster_view.hpp"

// How an endpoint's record goes from one revision to another.

namespace troupe::cluster {

/// The shares of requests that a new revision gets, one after another.
inline constexpr std::array<std::uint32_t, 4> rollout_steps{5, 25, 50, 100};

/// Makes these settings revision `version`. It is rolled out in steps if there is a revision that
/// works, and every node knows how. Otherwise each new replica simply replaces an old one.
void begin_revision(endpoint_record& endpoint, const config::endpoint_settings& settings,
                    std::uint64_t version, const cluster_view& view);

/// Swaps the current revision and the previous one, which it must have. Counts and targets stay.
void roll_back(endpoint_record& endpoint, std::uint64_t version, const cluster_view& view);

/// Notes the version of each model that the nodes have agreed on. Returns whether any is new.
bool pin_weights(desired_state& state, const cluster_view& view);

} // namespace troupe::cluster
