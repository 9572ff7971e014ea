#pragma once

#include <cstdint>

#include "cluster/types/ids.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::cluster {

/// What one step added to one sequence of an attempt.
struct attempt_update {
  attempt_id attempt;
  /// The sequence's position in the attempt's dispatch.
  std::uint32_t sequence = 0;
  /// Its `id` is the replica's own, and means nothing elsewhere.
  engine::sequence_update update;

  bool operator==(const attempt_update&) const = default;
};

enum class dispatch_failure : std::uint8_t {
  /// The replica ended with sequences unfinished. Another attempt can go on where they stopped.
  replica_lost,
  /// No replica became ready in time.
  no_replica,
  /// No replica is ready, and too many requests wait for one already.
  queue_full,
};

} // namespace troupe::cluster
