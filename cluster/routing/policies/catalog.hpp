#pragma once

#include <array>

#include "cluster/routing/replica_offer.hpp"

namespace troupe::cluster {

/// Returns the offer's new score, from the one that it has so far. The lowest wins among replicas
/// that are equally fit, so no policy can send a request to one that is unfit or late.
using score_policy = double(const route_request& request, const replica_offer& offer);

/// One line for each policy. They take their turns in this order, after the predicted delay.
#define TROUPE_SCORE_POLICIES(POLICY) \
  POLICY(stop_the_fewest)             \
  POLICY(favour_key_owners)

// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a declarator.
#define TROUPE_DECLARE_POLICY(name) score_policy name;
TROUPE_SCORE_POLICIES(TROUPE_DECLARE_POLICY)
#undef TROUPE_DECLARE_POLICY

#define TROUPE_LIST_POLICY(name) name,
inline constexpr std::array score_policies{TROUPE_SCORE_POLICIES(TROUPE_LIST_POLICY)};
#undef TROUPE_LIST_POLICY

} // namespace troupe::cluster
