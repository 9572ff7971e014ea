#include "cluster/routing/prefix_homes.hpp"

#include <algorithm>
#include <bit>

namespace troupe::cluster {
namespace {

/// A pool holds some hundred prompts, and each has about ten marks.
constexpr std::size_t homes_per_replica = 2048;

/// The greatest of 1, 2, 3, 4, 6, 8, 12, 16, ... that is at most `length`; 0 for 0.
std::size_t mark_within(std::size_t length) {
  const std::size_t power = std::bit_floor(length);
  return length >= power + (power / 2) ? power + (power / 2) : power;
}

std::uint32_t tag_of(std::uint64_t hash) {
  return static_cast<std::uint32_t>(hash >> 32U);
}

} // namespace

void prefix_homes::make_room(std::size_t replicas) {
  if (const std::size_t size = std::bit_ceil(replicas * homes_per_replica); size > table_.size()) {
    table_.assign(size, {});
  }
}

void prefix_homes::note(std::span<const std::uint64_t> blocks, std::uint32_t replica) {
  if (table_.empty()) {
    return;
  }
  for (std::size_t mark = mark_within(blocks.size()); mark > 0; mark = mark_within(mark - 1)) {
    const std::uint64_t hash = blocks[mark - 1];
    table_[hash & (table_.size() - 1)] = {tag_of(hash), replica};
  }
}

std::vector<std::uint32_t> prefix_homes::find(std::span<const std::uint64_t> blocks,
                                              std::size_t most) const {
  std::vector<std::uint32_t> replicas;
  for (std::size_t mark = table_.empty() ? 0 : mark_within(blocks.size());
       mark > 0 && replicas.size() < most; mark = mark_within(mark - 1)) {
    const std::uint64_t hash = blocks[mark - 1];
    const home& found = table_[hash & (table_.size() - 1)];
    if (found.replica != 0 && found.tag == tag_of(hash) &&
        std::ranges::find(replicas, found.replica) == replicas.end()) {
      replicas.push_back(found.replica);
    }
  }
  return replicas;
}

} // namespace troupe::cluster
