#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "engine/cpu/kernels/layout.hpp"

namespace troupe::engine::cpu {

/// Draws the start of some memory into this core's L2 cache, a little at a time.
class read_ahead {
public:
  /// Goes on where it was, if that is the memory that it is already fetching.
  void aim(std::span<const std::byte> memory) {
    if (memory.data() != memory_.data()) {
      memory_ = memory.first(std::min(memory.size(), most_bytes));
      fetched_ = 0;
    }
  }

  /// False if nothing was left to fetch.
  bool advance() {
    const std::size_t end = std::min(fetched_ + step_bytes, memory_.size());
    const bool is_left = fetched_ < end;
    for (; fetched_ < end; fetched_ += cache_line_bytes) {
      __builtin_prefetch(&memory_[fetched_], 0, 2);
    }
    return is_left;
  }

private:
  /// Half of a Zen 3's L2 cache.
  static constexpr std::size_t most_bytes = std::size_t{256} << 10;
  static constexpr std::size_t step_bytes = 2048;

  std::span<const std::byte> memory_;
  std::size_t fetched_ = 0;
};

} // namespace troupe::engine::cpu
