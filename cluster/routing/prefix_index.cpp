#include "cluster/routing/prefix_index.hpp"

#include <algorithm>
#include <ranges>

namespace troupe::cluster {

// Tails go first, so whatever is listed has its whole prefix listed.
void prefix_index::add(std::span<const std::uint64_t> blocks, std::size_t capacity,
                       time_point ready_at) {
  for (const std::uint64_t hash : blocks | std::views::reverse) {
    const auto [found, is_new] = entries_.try_emplace(hash);
    if (is_new) {
      found->second = {order_.insert(order_.end(), hash), ready_at};
    } else {
      order_.splice(order_.end(), order_, found->second.place);
    }
  }
  while (order_.size() > capacity) {
    entries_.erase(order_.front());
    order_.pop_front();
  }
}

std::size_t prefix_index::match(std::span<const std::uint64_t> blocks, time_point then) const {
  const auto is_listed = [&](std::uint64_t hash) {
    const auto found = entries_.find(hash);
    return found != entries_.end() && found->second.ready_at <= then;
  };
  return static_cast<std::size_t>(std::ranges::partition_point(blocks, is_listed) - blocks.begin());
}

void prefix_index::clear() {
  order_.clear();
  entries_.clear();
}

} // namespace troupe::cluster
