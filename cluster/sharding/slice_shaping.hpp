#pragma once

#include <cstddef>
#include <vector>

#include "cluster/sharding/loaded_slice.hpp"
#include "cluster/sharding/shard_changes.hpp"
#include "cluster/sharding/site_table.hpp"

// Where one tenant's slices begin and end.

namespace troupe::cluster {

/// In order, from key 0.
using slice_run = std::vector<loaded_slice>;

/// Of one tenant's keys, in one round, unless its subset has changed.
inline constexpr double most_keys_moved = 0.05;

/// What a round has done so far.
struct round_account {
  shard_changes changes;
  double units_moved = 0;
  /// For the tenant at hand.
  double keys_left_to_move = most_keys_moved;
};

struct slice_limits {
  /// A slice with more is split, unless it is a single key.
  double units = 0;
  /// Of all keys.
  double share = 0;
  std::size_t count = 0;
};

/// Gives keys to their owners on the ring if they have none, or if that one is a newcomer. This is
/// the least that evens out the keys, and what routers do until they hear of it.
void reassign_by_ring(slice_run& slices, const key_ring& ring, const std::vector<bool>& is_newcomer,
                      round_account& account);

/// A key that is too heavy by itself gets a slice of its own. Others are halved.
void split_slices(slice_run& slices, const slice_limits& limits, round_account& account);

/// Joins cold neighbours of the same owners, which costs nothing. If that leaves too many, the
/// least of the others go to their neighbours' owners.
void merge_slices(slice_run& slices, const slice_limits& limits, round_account& account);

} // namespace troupe::cluster
