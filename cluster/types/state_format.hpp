#pragma once

#include <cstdint>

#include "cluster/types/desired_state.hpp"

namespace troupe::cluster {

/// It rises only for what an older release would misread, and each release reads every format
/// before its own.
inline constexpr std::uint32_t latest_format = 7;
/// Releases that know it also scale, and roll revisions out in steps.
inline constexpr std::uint32_t scaling_format = 4;
/// Releases that know it grant GPUs, and run the ranks of a replica.
inline constexpr std::uint32_t gpu_format = 5;
/// Releases that know it run media pools and guards.
inline constexpr std::uint32_t stage_format = 6;
/// Releases that know it keep request logs, and wait for an upgrade to be finalized.
inline constexpr std::uint32_t request_log_format = 7;

/// The lowest that holds all that operators have asked for, so that a cluster that uses nothing new
/// can still go back a release. Format 2 has targets, and tenants with more than a name and a key.
/// Format 3 has runtimes' settings, and models at an address. Format 4 has a minimum of 0, the
/// keys of scaling, and a rollout that is under way. Format 5 has the device cuda, an endpoint's
/// GPUs and its ranks. Format 6 has media pools, the key `media`, and guards. Format 7 has
/// request logs.
std::uint32_t format_of(const desired_state& state);

/// The highest that a save may have. Up to it, the release before an upgrade can take over again.
std::uint32_t allowed_format(const desired_state& state);

} // namespace troupe::cluster
