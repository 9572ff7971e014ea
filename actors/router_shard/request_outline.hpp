#pragma once

#include <span>
#include <string>
#include <string_view>

#include "cluster/routing/route_request.hpp"
#include "engine/types/sequence.hpp"

// Between the tokens that a worker gets and the outline that a router goes by.

namespace troupe::actors {

/// There is at least one sequence. This does all the hashing. A prefix index counts on hashes that
/// do not collide, so where prompts are not trusted, `salt` must be a secret.
cluster::route_request outline_request(cluster::attempt_id attempt, std::string endpoint,
                                       std::span<const engine::sequence_request> sequences,
                                       cluster::route_wishes wishes, std::string_view salt = {});

/// Writes into the sequences what the router has decided for them.
void prepare_sequences(const cluster::place_attempt& placement,
                       std::span<engine::sequence_request> sequences);

} // namespace troupe::actors
