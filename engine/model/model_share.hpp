#pragma once

#include "engine/model/checkpoint.hpp"
#include "engine/types/ranks.hpp"

namespace troupe::engine {

/// One rank's share, as a model of its own with fewer heads and columns. The outputs of its
/// attention and of its feed-forward blocks are partial sums, whose biases are whole on every rank.
/// A follower has a vocabulary of one token, which embeds as zeros. Throws `model_error`.
checkpoint share_of(checkpoint whole, rank_id rank);

/// For a device that adds biases before the ranks sum their parts.
void drop_biases_of_sums(checkpoint& share);

} // namespace troupe::engine
