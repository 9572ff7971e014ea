#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <unordered_map>

namespace troupe::cluster {

/// One router's guess at one replica's prefix cache: the blocks of the prompts that it has sent
/// there, evicted as the pool would. A wrong guess costs time, and never changes an answer.
///
/// A block's hash covers all that precedes it.
class prefix_index {
public:
  void add(std::span<const std::uint64_t> blocks, std::size_t capacity);
  /// How many leading blocks it has.
  [[nodiscard]] std::size_t match(std::span<const std::uint64_t> blocks) const;
  void clear();

private:
  /// The next to be evicted first.
  std::list<std::uint64_t> order_;
  std::unordered_map<std::uint64_t, std::list<std::uint64_t>::iterator> places_;
};

} // namespace troupe::cluster
