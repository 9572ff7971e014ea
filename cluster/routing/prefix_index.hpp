#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <tsl/robin_map.h>
#include <boost/intrusive/list.hpp>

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
/// prompts part, so a match takes one step for each turn of a conversation, however long those
/// are. Among many replicas each step misses the CPU's cache, so the usual one reads only its run.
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
  /// It is among the idle while it has no holder.
  struct run : boost::intrusive::list_base_hook<> {
    std::vector<std::uint64_t> blocks;
    /// Copies of its last block, and of the first of `next`.
    std::uint64_t last = 0;
    std::uint64_t next_first = 0;
    /// The run that last continued it, whose `previous` it then is.
    run* next = nullptr;
    run* previous = nullptr;
    time_point ready_at;
    std::uint32_t holders = 0;

    [[nodiscard]] std::size_t shared_with(std::span<const std::uint64_t> prompt) const;
    void continue_with(run* successor);
    void shorten(std::size_t length);
  };

  /// The one that starts with `block`, or null. `before` is the run that precedes that block.
  [[nodiscard]] run* find(const run* before, std::uint64_t block) const;
  run& add(std::span<const std::uint64_t> blocks, time_point ready_at);
  void split(run& head, std::size_t length);

  /// By their first blocks.
  tsl::robin_map<std::uint64_t, std::unique_ptr<run>> runs_;
  /// The next to be evicted first. A run comes before the one that it continues.
  boost::intrusive::list<run> idle_;
  std::size_t size_ = 0;
  std::size_t held_ = 0;
};

} // namespace troupe::cluster
