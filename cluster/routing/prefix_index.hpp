#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <unordered_map>

#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// One router's guess at one replica's prefix cache: the blocks of the prompts that it has sent
/// there, evicted as the pool would. A wrong guess costs time, and never changes an answer.
///
/// A block's hash covers all that precedes it.
class prefix_index {
public:
  /// Those that are new will have been computed by `ready_at`.
  void add(std::span<const std::uint64_t> blocks, std::size_t capacity, time_point ready_at = {});
  /// How many leading blocks it will have by then.
  [[nodiscard]] std::size_t match(std::span<const std::uint64_t> blocks,
                                  time_point then = time_point::max()) const;
  void clear();

private:
  struct entry {
    std::list<std::uint64_t>::iterator place;
    time_point ready_at;
  };

  /// The next to be evicted first.
  std::list<std::uint64_t> order_;
  std::unordered_map<std::uint64_t, entry> entries_;
};

} // namespace troupe::cluster
