#include "engine/batching/block_pool.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include <xxhash.h>

#include "engine/types/invariant.hpp"

namespace troupe::engine {

std::uint64_t hash_block(std::span<const std::byte> content, std::uint64_t before) {
  return XXH3_64bits_withSeed(content.data(), content.size(), before);
}

std::vector<std::uint64_t> block_hashes(prefix whole) {
  std::vector<std::uint64_t> hashes;
  std::uint64_t hash = hash_block(std::as_bytes(std::span(whole.scope)), 0);
  for (auto rest = whole.tokens; rest.size() >= block_tokens; rest = rest.subspan(block_tokens)) {
    hash = hash_block(std::as_bytes(rest.first(block_tokens)), hash);
    hashes.push_back(hash);
  }
  return hashes;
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
    hold(id, table.owner_);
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

void block_pool::share(block_table& table, const block_table& other, std::size_t blocks) {
  invariant(blocks <= other.blocks_.size(), "only blocks that a table has are shared");
  for (std::size_t index = table.blocks_.size(); index < blocks; ++index) {
    hold(other.blocks_[index], table.owner_);
    table.blocks_.push_back(other.blocks_[index]);
  }
  table.published_ = std::max(table.published_, std::min(other.published_, blocks));
}

void block_pool::release(block_table& table) {
  while (!table.blocks_.empty()) {
    let_go(table.blocks_.back(), table.owner_);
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
  if (const auto& adopted = at(cached_block); adopted.holders == owner_counts{}) {
    idle_.erase(adopted.idle_position);
  }
  hold(cached_block, table.owner_);
  if (table.published_ < table.blocks_.size()) {
    let_go(std::exchange(table.blocks_[table.published_], cached_block), table.owner_);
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

void block_pool::hold(block_id id, block_owner owner) {
  auto& taken = at(id);
  tally(taken, -1);
  ++taken.holders.at(static_cast<std::size_t>(owner));
  tally(taken, 1);
}

void block_pool::let_go(block_id id, block_owner owner) {
  auto& released = at(id);
  auto& holders = released.holders.at(static_cast<std::size_t>(owner));
  invariant(holders > 0, "a block in a table has a holder");
  tally(released, -1);
  --holders;
  tally(released, 1);
  if (released.holders != owner_counts{}) {
    return;
  }
  if (released.place != nullptr) {
    released.idle_position = idle_.insert(idle_.end(), id);
  } else {
    free_.push_back(id);
  }
}

void block_pool::tally(const block& counted, int sign) {
  const auto& [sequences, inbound, outbound] = counted.holders;
  const auto change = static_cast<std::uint32_t>(sign);
  if (sequences + inbound + outbound > 0) {
    held_ += change;
    owned_.at(std::ranges::find_if(counted.holders, std::identity{}) - counted.holders.begin()) +=
        change;
    in_transfer_ += inbound + outbound > 0 ? change : 0;
  }
}

} // namespace troupe::engine
