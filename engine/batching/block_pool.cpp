#include "engine/batching/block_pool.hpp"

#include <algorithm>
#include <utility>

#include <xxhash.h>

#include "engine/types/invariant.hpp"

namespace troupe::engine {

std::uint64_t hash_block(std::span<const std::byte> content, std::uint64_t before) {
  return XXH3_64bits_withSeed(content.data(), content.size(), before);
}

block_pool::block_pool(std::uint32_t capacity, block_hasher hasher)
    : capacity_(capacity), hasher_(hasher) {}

void block_pool::reuse(block_table& table, prefix wanted) {
  while (table.published_ < wanted.tokens.size() / block_tokens) {
    const auto found = index_.find(next_key(table, wanted));
    if (found == index_.end()) {
      return;
    }
    adopt(table, found->second);
  }
}

bool block_pool::grow(block_table& table, std::size_t tokens) {
  const auto wanted = blocks_for(tokens);
  if (wanted > table.blocks_.size() + available()) {
    return false;
  }
  while (table.blocks_.size() < wanted) {
    const auto id = take_block();
    at(id).holders = 1;
    ++held_;
    table.blocks_.push_back(id);
  }
  return true;
}

void block_pool::publish(block_table& table, prefix computed) {
  invariant(blocks_for(computed.tokens.size()) <= table.blocks_.size(),
            "computed tokens have blocks");
  while (table.published_ < computed.tokens.size() / block_tokens) {
    const auto own = table.blocks_[table.published_];
    const auto [entry, is_new] = index_.try_emplace(next_key(table, computed), own);
    if (is_new) {
      at(own).place = &entry->first;
      ++table.published_;
    } else {
      adopt(table, entry->second);
    }
  }
}

void block_pool::release(block_table& table) {
  while (!table.blocks_.empty()) {
    let_go(table.blocks_.back());
    table.blocks_.pop_back();
  }
  table.published_ = 0;
}

std::vector<block_id> block_pool::take_discardable() {
  const auto fresh = std::span(free_).subspan(std::exchange(discarded_, free_.size()));
  std::vector<block_id> blocks(fresh.begin(), fresh.end());
  std::ranges::sort(blocks);
  return blocks;
}

block_pool::key block_pool::next_key(const block_table& table, prefix whole) {
  const auto tokens = whole.tokens.subspan(table.published_tokens(), block_tokens);
  key place;
  std::ranges::copy(tokens, place.tokens.begin());
  std::uint64_t before = 0;
  if (table.published_ == 0) {
    place.scope = whole.scope;
    before = hasher_(std::as_bytes(std::span(whole.scope)), 0);
  } else {
    const auto parent = table.blocks_[table.published_ - 1];
    place.parent = parent;
    before = at(parent).place->hash;
  }
  place.hash = hasher_(std::as_bytes(tokens), before);
  return place;
}

void block_pool::adopt(block_table& table, block_id cached_block) {
  auto& adopted = at(cached_block);
  if (adopted.holders == 0) {
    idle_.erase(adopted.idle_position);
    ++held_;
  }
  ++adopted.holders;
  if (table.published_ < table.blocks_.size()) {
    let_go(std::exchange(table.blocks_[table.published_], cached_block));
  } else {
    table.blocks_.push_back(cached_block);
  }
  ++table.published_;
}

// A block's memory is committed when it is first written, so blocks that have been written go
// first. Cached ones go last.
block_id block_pool::take_block() {
  if (!free_.empty()) {
    const auto id = free_.back();
    free_.pop_back();
    discarded_ = std::min(discarded_, free_.size());
    return id;
  }
  if (blocks_.size() < capacity_) {
    blocks_.emplace_back();
    return static_cast<block_id>(blocks_.size() - 1);
  }
  const auto id = idle_.front();
  idle_.pop_front();
  index_.erase(index_.find(*std::exchange(at(id).place, nullptr)));
  return id;
}

void block_pool::let_go(block_id id) {
  auto& released = at(id);
  invariant(released.holders > 0, "a block in a table has a holder");
  --released.holders;
  if (released.holders > 0) {
    return;
  }
  --held_;
  if (released.place != nullptr) {
    released.idle_position = idle_.insert(idle_.end(), id);
  } else {
    free_.push_back(id);
  }
}

} // namespace troupe::engine
