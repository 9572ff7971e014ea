#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "engine/types/failures.hpp"
#include "engine/types/ranks.hpp"

namespace troupe::engine {

/// Carries messages between rank 0 and one follower, in order, for one thread at a time on each
/// side. Calls block, and throw `peer_error`. They have no deadline of their own: the node ends a
/// group whose step is overdue.
class rank_channel {
public:
  rank_channel() = default;
  rank_channel(const rank_channel&) = delete;
  rank_channel& operator=(const rank_channel&) = delete;
  virtual ~rank_channel() = default;

  virtual void send(std::span<const std::byte> message) = 0;
  /// The message must have just that size.
  virtual void receive(std::span<std::byte> message) = 0;
  /// Any thread may call it. The call under way, and every later one, throws.
  virtual void close() = 0;
};

struct rank_link {
  std::unique_ptr<rank_channel> steps;
  /// Apart, so that a transfer waits for no step.
  std::unique_ptr<rank_channel> blocks;
};

/// One rank's ways to the others.
struct rank_group {
  rank_id self;
  /// For rank 0, to each follower in order. For a follower, to rank 0.
  std::vector<rank_link> links;
};

} // namespace troupe::engine
