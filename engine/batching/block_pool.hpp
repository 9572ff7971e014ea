#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/types/ids.hpp"

namespace troupe::engine {

/// The start of a sequence, as the cache knows it.
struct prefix {
  std::string_view scope;
  std::span<const token_id> tokens;
};

/// A block that several hold belongs to the first of them in this order.
enum class block_owner : std::uint8_t { sequence, inbound_transfer, outbound_transfer };

/// One owner's hold on blocks, in the order of its tokens. Only the pool changes it, and the owner
/// must hand it to `block_pool::release` in the end.
class block_table {
public:
  explicit block_table(block_owner owner = block_owner::sequence) : owner_(owner) {}
  block_table(block_table&& other) noexcept
      : owner_(other.owner_),
        blocks_(std::exchange(other.blocks_, {})),
        published_(std::exchange(other.published_, 0)) {}
  block_table(const block_table&) = delete;
  block_table& operator=(const block_table&) = delete;
  ~block_table() = default;

  [[nodiscard]] std::span<const block_id> blocks() const { return blocks_; }

  /// The tokens of the leading blocks that are in the cache. Others may be reading those blocks, so
  /// they must not be written.
  [[nodiscard]] std::size_t published_tokens() const { return published_ * block_tokens; }

private:
  friend class block_pool;

  block_owner owner_;
  std::vector<block_id> blocks_;
  std::size_t published_ = 0;
};

/// Hashes a block's tokens onto the hash of all that precedes it.
using block_hasher = std::uint64_t (*)(std::span<const std::byte> content, std::uint64_t before);

/// The same in every process, so that replicas can name prefixes to one another.
std::uint64_t hash_block(std::span<const std::byte> content, std::uint64_t before);

/// One for each full block, as a pool would hash them.
std::vector<std::uint64_t> block_hashes(prefix whole);

/// Accounts for the blocks of a KV pool, and finds full ones again by their tokens.
///
/// Cached blocks form a tree for each scope, in which a prefix occurs once. Whoever holds a block
/// holds all its ancestors, and lets go of the tail first. Eviction, in the order of release, thus
/// takes only leaves, and a parent's id names the whole prefix before a block.
class block_pool {
public:
  explicit block_pool(std::uint32_t capacity, block_hasher hasher = hash_block);

  /// In at least one table.
  [[nodiscard]] std::uint32_t held() const { return held_; }
  /// These add up to `held`.
  [[nodiscard]] std::uint32_t owned_by(block_owner owner) const {
    return owned_.at(static_cast<std::size_t>(owner));
  }
  /// In the table of a transfer, so that no preemption can free them.
  [[nodiscard]] std::uint32_t in_transfer() const { return in_transfer_; }
  /// In no table, but kept for their contents.
  [[nodiscard]] std::uint32_t cached() const { return static_cast<std::uint32_t>(idle_.size()); }
  /// What `grow` can still hand out, if need be by evicting.
  [[nodiscard]] std::uint32_t available() const { return capacity_ - held_; }

  /// Extends the table's published blocks by all that the cache has of `wanted`. They replace any
  /// blocks of its own that it had in those places.
  void reuse(block_table& table, prefix wanted);

  /// Gives the table room for `tokens` in all, or changes nothing and returns false.
  [[nodiscard]] bool grow(block_table& table, std::size_t tokens);

  /// Caches the full blocks of `computed`, which the table's blocks now contain. Where the cache
  /// has an equal block already, the table takes that one instead.
  void publish(block_table& table, prefix computed);

  /// Extends `table` to `blocks` with those of `other`, which must start with the ones that it has.
  void share(block_table& table, const block_table& other, std::size_t blocks);

  /// Empties the table.
  void release(block_table& table);

  /// The blocks that have been used since this last named them, but are neither held nor cached:
  /// their memory can go back to the system.
  [[nodiscard]] std::vector<block_id> take_discardable();

private:
  /// A place in the tree.
  struct key {
    std::uint64_t hash = 0;
    std::optional<block_id> parent;
    /// Empty unless the block is a root.
    std::string scope;
    std::array<token_id, block_tokens> tokens{};

    bool operator==(const key&) const = default;
  };

  struct key_hash {
    std::size_t operator()(const key& place) const noexcept { return place.hash; }
  };

  /// One count for each `block_owner`.
  using owner_counts = std::array<std::uint32_t, 3>;

  struct block {
    owner_counts holders{};
    /// Its key in `index_`, while it is cached.
    const key* place = nullptr;
    /// Valid while it is cached and has no holder.
    std::list<block_id>::iterator idle_position;
  };

  block& at(block_id id) { return blocks_[static_cast<std::size_t>(id)]; }
  key next_key(const block_table& table, prefix whole);
  void adopt(block_table& table, block_id cached_block);
  block_id take_block();
  void hold(block_id id, block_owner owner);
  void let_go(block_id id, block_owner owner);
  /// Adds the block to the totals, or with -1 takes it out.
  void tally(const block& counted, int sign);

  std::uint32_t capacity_;
  block_hasher hasher_;
  std::uint32_t held_ = 0;
  owner_counts owned_{};
  std::uint32_t in_transfer_ = 0;
  /// Reaches to the highest block ever used.
  std::vector<block> blocks_;
  std::unordered_map<key, block_id, key_hash> index_;
  /// Cached blocks without a holder, the next to be evicted first.
  std::list<block_id> idle_;
  /// A stack of blocks without contents. The bottom `discarded_` of them have no memory either.
  std::vector<block_id> free_;
  std::size_t discarded_ = 0;
};

} // namespace troupe::engine
