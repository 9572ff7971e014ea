#pragma once

#include <span>
#include <type_traits>
#include <vector>

#include "engine/device/pool_size.hpp"
#include "engine/ports/rank_channel.hpp"

// What all ranks call together, on their channels for steps. Each goes through rank 0, which takes
// the followers in order, so that every rank has the same bits on every run.

namespace troupe::engine {

/// `combine(result, next)` folds a follower's value into rank 0's.
template <class Value, class Combine>
  requires std::is_trivially_copyable_v<Value>
Value reduce(rank_group& group, Value value, const Combine& combine) {
  const auto bytes_of = [](Value& it) { return std::as_writable_bytes(std::span(&it, 1)); };
  if (group.self.is_follower()) {
    group.links.front().steps->send(bytes_of(value));
    group.links.front().steps->receive(bytes_of(value));
    return value;
  }
  for (rank_link& link : group.links) {
    Value next{};
    link.steps->receive(bytes_of(next));
    combine(value, next);
  }
  for (rank_link& link : group.links) {
    link.steps->send(bytes_of(value));
  }
  return value;
}

/// Replaces `values` with their sum over all ranks. `scratch` is the caller's, so that steps soon
/// stop allocating.
void sum_over_ranks(rank_group& group, std::span<float> values, std::vector<float>& scratch);

/// All ranks hold the same blocks, so the one with the least room decides.
pool_size agree_on_pool(rank_group& group, pool_size own);

/// Makes the facts of a share those of the whole model, but for its blocks and its `weights_id`.
void agree_on_facts(rank_group& group, replica_facts& facts);

} // namespace troupe::engine
