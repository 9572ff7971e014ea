#include "cluster/routing/prefix_index.hpp"

#include <algorithm>
#include <ranges>

namespace troupe::cluster {
namespace {

/// Two prompts that differ in one block's hash differ in all later ones.
std::size_t common_length(std::span<const std::uint64_t> one,
                          std::span<const std::uint64_t> other) {
  const std::size_t most = std::min(one.size(), other.size());
  if (one[most - 1] == other[most - 1]) {
    return most;
  }
  const auto places = std::views::iota(std::size_t{1}, most);
  return *std::ranges::partition_point(places,
                                       [&](std::size_t at) { return one[at] == other[at]; });
}

} // namespace

void prefix_index::hold(std::span<const std::uint64_t> blocks, time_point ready_at) {
  while (!blocks.empty()) {
    const auto [found, is_new] = runs_.try_emplace(blocks.front());
    run& next = found->second;
    if (is_new) {
      next = {{blocks.begin(), blocks.end()}, ready_at};
      size_ += blocks.size();
    } else {
      split(next, common_length(next.blocks, blocks));
    }
    if (next.holders++ == 0) {
      held_ += next.blocks.size();
      if (!is_new) {
        idle_.erase(next.idle_place);
      }
    }
    blocks = blocks.subspan(next.blocks.size());
  }
}

void prefix_index::release(std::span<const std::uint64_t> blocks) {
  auto continued = idle_.end();
  while (!blocks.empty()) {
    run& next = runs_.at(blocks.front());
    if (--next.holders == 0) {
      held_ -= next.blocks.size();
      continued = next.idle_place = idle_.insert(continued, &next);
    }
    blocks = blocks.subspan(next.blocks.size());
  }
}

void prefix_index::trim(std::size_t capacity) {
  while (size_ > capacity && !idle_.empty()) {
    std::vector<std::uint64_t>& blocks = idle_.front()->blocks;
    const std::size_t evicted = std::min(size_ - capacity, blocks.size());
    size_ -= evicted;
    if (evicted < blocks.size()) {
      blocks.resize(blocks.size() - evicted);
    } else {
      idle_.pop_front();
      runs_.erase(std::uint64_t{blocks.front()});
    }
  }
}

prefix_match prefix_index::match(std::span<const std::uint64_t> blocks, time_point now) const {
  prefix_match result;
  while (result.cached < blocks.size()) {
    const auto found = runs_.find(blocks[result.cached]);
    if (found == runs_.end()) {
      break;
    }
    const run& next = found->second;
    const std::size_t length = common_length(next.blocks, blocks.subspan(result.cached));
    result.ready += result.ready == result.cached && next.ready_at <= now ? length : 0;
    result.held += next.holders > 0 ? length : 0;
    result.cached += length;
    if (length < next.blocks.size()) {
      break;
    }
  }
  return result;
}

void prefix_index::split(run& head, std::size_t length) {
  if (length == head.blocks.size()) {
    return;
  }
  const auto rest = std::span(head.blocks).subspan(length);
  run& tail = runs_[rest.front()] = {{rest.begin(), rest.end()}, head.ready_at, head.holders};
  if (head.holders == 0) {
    tail.idle_place = idle_.insert(head.idle_place, &tail);
  }
  head.blocks.resize(length);
  head.blocks.shrink_to_fit();
}

} // namespace troupe::cluster
