#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace troupe::cluster {

/// Where prompts went last, for a fleet that is too large to ask each replica's index. It remembers
/// a prompt's prefixes at lengths that grow by half, in a table where the new replaces the old.
class prefix_homes {
public:
  /// Forgets all if it has to grow for that many replicas. Until the first call it keeps nothing.
  void make_room(std::size_t replicas);

  /// `replica` is any number but 0.
  void note(std::span<const std::uint64_t> blocks, std::uint32_t replica);

  /// The replicas that have the longest prefixes, at most `most` of them.
  [[nodiscard]] std::vector<std::uint32_t> find(std::span<const std::uint64_t> blocks,
                                                std::size_t most) const;

private:
  struct home {
    std::uint32_t tag = 0;
    std::uint32_t replica = 0;
  };

  /// Its size is a power of two.
  std::vector<home> table_;
};

} // namespace troupe::cluster
