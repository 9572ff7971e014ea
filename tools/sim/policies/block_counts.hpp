#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/batching/block_pool.hpp"

namespace troupe::tools::sim {

/// One for each full block. A block's hash covers all that precedes it.
using block_chain = std::vector<std::uint64_t>;

inline block_chain chain_of(std::span<const engine::token_id> prompt) {
  return engine::block_hashes({.tokens = prompt});
}

/// A set of block hashes, in which one stays until it has been removed as often as added.
class block_counts {
public:
  void add(std::uint64_t hash) { ++counts_[hash]; }
  void add(const block_chain& chain) {
    for (const std::uint64_t hash : chain) {
      add(hash);
    }
  }

  void remove(std::uint64_t hash) {
    if (const auto found = counts_.find(hash); --found->second == 0) {
      counts_.erase(found);
    }
  }
  void remove(const block_chain& chain) {
    for (const std::uint64_t hash : chain) {
      remove(hash);
    }
  }

  /// How many leading blocks it has.
  [[nodiscard]] std::size_t match(const block_chain& chain) const {
    const auto is_listed = [this](std::uint64_t hash) { return counts_.contains(hash); };
    return static_cast<std::size_t>(std::ranges::find_if_not(chain, is_listed) - chain.begin());
  }
  [[nodiscard]] std::size_t size() const { return counts_.size(); }

private:
  std::unordered_map<std::uint64_t, std::uint32_t> counts_;
};

} // namespace troupe::tools::sim
