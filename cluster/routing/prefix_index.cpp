#include "cluster/routing/prefix_index.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace troupe::cluster {

// Two prompts that differ in one block's hash differ in all later ones.
std::size_t prefix_index::run::shared_with(std::span<const std::uint64_t> prompt) const {
  if (blocks.size() <= prompt.size() && prompt[blocks.size() - 1] == last) {
    return blocks.size();
  }
  const auto places = std::views::iota(std::size_t{0}, std::min(blocks.size(), prompt.size()));
  const auto is_shared = [&](std::size_t at) { return blocks[at] == prompt[at]; };
  return std::ranges::partition_point(places, is_shared) - places.begin();
}

void prefix_index::run::continue_with(run* successor) {
  if (next != nullptr) {
    next->previous = nullptr;
  }
  next = successor;
  if (next != nullptr) {
    next_first = next->blocks.front();
    if (run* const other = std::exchange(next->previous, this)) {
      other->next = nullptr;
    }
  }
}

void prefix_index::run::shorten(std::size_t length) {
  blocks.resize(length);
  last = blocks.back();
}

prefix_index::run* prefix_index::find(const run* before, std::uint64_t block) const {
  if (before != nullptr && before->next_first == block && before->next != nullptr) {
    return before->next;
  }
  const auto found = runs_.find(block);
  return found == runs_.end() ? nullptr : found->second.get();
}

void prefix_index::hold(std::span<const std::uint64_t> blocks, time_point ready_at) {
  for (run* before = nullptr; !blocks.empty();) {
    run* next = find(before, blocks.front());
    if (next == nullptr) {
      next = &add(blocks, ready_at);
      size_ += blocks.size();
    } else {
      split(*next, next->shared_with(blocks));
    }
    if (next->holders++ == 0) {
      held_ += next->blocks.size();
    }
    if (next->is_linked()) {
      idle_.erase(idle_.iterator_to(*next));
    }
    if (before != nullptr && before->next != next) {
      before->continue_with(next);
    }
    blocks = blocks.subspan(next->blocks.size());
    before = next;
  }
}

void prefix_index::release(std::span<const std::uint64_t> blocks) {
  auto continued = idle_.end();
  for (run* held = nullptr; !blocks.empty(); blocks = blocks.subspan(held->blocks.size())) {
    held = find(held, blocks.front());
    if (--held->holders == 0) {
      held_ -= held->blocks.size();
      continued = idle_.insert(continued, *held);
    }
  }
}

void prefix_index::trim(std::size_t capacity) {
  while (size_ > capacity && !idle_.empty()) {
    run& oldest = idle_.front();
    const std::size_t evicted = std::min(size_ - capacity, oldest.blocks.size());
    size_ -= evicted;
    if (evicted < oldest.blocks.size()) {
      oldest.shorten(oldest.blocks.size() - evicted);
      continue;
    }
    oldest.continue_with(nullptr);
    if (oldest.previous != nullptr) {
      oldest.previous->continue_with(nullptr);
    }
    idle_.pop_front();
    runs_.erase(std::uint64_t{oldest.blocks.front()});
  }
}

prefix_match prefix_index::match(std::span<const std::uint64_t> blocks, time_point now) const {
  prefix_match result;
  const run* next = nullptr;
  while (result.cached < blocks.size()) {
    next = find(next, blocks[result.cached]);
    if (next == nullptr) {
      break;
    }
    const std::size_t length = next->shared_with(blocks.subspan(result.cached));
    result.ready += result.ready == result.cached && next->ready_at <= now ? length : 0;
    result.held += next->holders > 0 ? length : 0;
    result.cached += length;
    if (length < next->blocks.size()) {
      break;
    }
  }
  return result;
}

prefix_index::run& prefix_index::add(std::span<const std::uint64_t> blocks, time_point ready_at) {
  run& added = *(runs_[blocks.front()] = std::make_unique<run>());
  added.blocks.assign(blocks.begin(), blocks.end());
  added.last = blocks.back();
  added.ready_at = ready_at;
  return added;
}

void prefix_index::split(run& head, std::size_t length) {
  if (length == head.blocks.size()) {
    return;
  }
  run& tail = add(std::span(head.blocks).subspan(length), head.ready_at);
  tail.holders = head.holders;
  if (head.holders == 0) {
    idle_.insert(idle_.iterator_to(head), tail);
  }
  tail.continue_with(head.next);
  head.continue_with(&tail);
  head.shorten(length);
  head.blocks.shrink_to_fit();
}

} // namespace troupe::cluster
