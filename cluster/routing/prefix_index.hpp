#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <span>
#include <unordered_map>
#include <vector>

#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// In leading blocks of a prompt.
struct prefix_match {
  std::size_t cached = 0;
  /// Of those, the ones that have been computed by now, and the ones that a request holds.
  std::size_t ready = 0;
  std::size_t held = 0;
};

/// One router's guess at one replica's prefix cache: the blocks of the prompts that it has sent
/// there, held and evicted as the pool would. A wrong guess costs time, and never changes an
/// answer.
///
/// A block's hash covers all that precedes it. Blocks are kept in runs that end wherever two
/// prompts part, so a match takes one lookup for each turn of a conversation, however long those
/// are.
class prefix_index {
public:
  prefix_index() = default;
  prefix_index(const prefix_index&) = delete;
  prefix_index& operator=(const prefix_index&) = delete;
  ~prefix_index() = default;

  /// They stay until as many calls of `release`. New ones will have been computed by `ready_at`.
  void hold(std::span<const std::uint64_t> blocks, time_point ready_at = {});
  void release(std::span<const std::uint64_t> blocks);
  /// Evicts what nobody holds, until no more than `capacity` are left.
  void trim(std::size_t capacity);

  [[nodiscard]] prefix_match match(std::span<const std::uint64_t> blocks,
                                   time_point now = {}) const;
  [[nodiscard]] std::size_t held() const { return held_; }

private:
  struct run {
    std::vector<std::uint64_t> blocks;
    time_point ready_at;
    std::uint32_t holders = 0;
    /// Valid while it has no holder.
    std::list<run*>::iterator idle_place;
  };

  void split(run& head, std::size_t length);

  /// By their first blocks.
  std::unordered_map<std::uint64_t, run> runs_;
  /// The next to be evicted first. A run comes before the one that it continues.
  std::list<run*> idle_;
  std::size_t size_ = 0;
  std::size_t held_ = 0;
};

} // namespace troupe::cluster
