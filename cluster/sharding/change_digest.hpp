#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "cluster/sharding/shard_changes.hpp"
#include "cluster/types/event.hpp"
#include "cluster/types/shards.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// Explains one domain's plans that change owners. After an event, those of the next minute are
/// summed up in one, so that a busy sharder does not push all else out of the history.
class change_digest {
public:
  static constexpr std::chrono::minutes interval{1};

  void add(std::uint64_t generation, const shard_changes& changes);
  [[nodiscard]] std::optional<event> take(const shard_domain& domain, time_point now);

private:
  shard_changes sum_;
  std::uint32_t plans_ = 0;
  std::uint64_t first_generation_ = 0;
  std::uint64_t last_generation_ = 0;
  time_point next_event_ = time_point::min();
};

} // namespace troupe::cluster
