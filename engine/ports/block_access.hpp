#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "engine/types/failures.hpp"
#include "engine/types/ids.hpp"

namespace troupe::engine {

/// Carries blocks from one GPU's pool to another's, one at a time and in order. No call waits for
/// the peer. Each may throw `peer_error`, after which it can only be destroyed.
class block_lane {
public:
  block_lane() = default;
  block_lane(const block_lane&) = delete;
  block_lane& operator=(const block_lane&) = delete;
  /// Nothing more reaches the pool.
  virtual ~block_lane() = default;

  /// Whether it has been opened, and its last block is through. The others need that.
  [[nodiscard]] virtual bool is_free() = 0;
  virtual void send(block_id block) = 0;
  /// Into room of its own.
  virtual void receive() = 0;
  /// Copies what it has last received to the pool.
  virtual void land(block_id block) = 0;
};

/// Reaches a pool that is not all in this process's own memory. It is for one thread, which may run
/// beside a step. Calls throw `device_error` or `peer_error`.
class block_access {
public:
  block_access() = default;
  block_access(const block_access&) = delete;
  block_access& operator=(const block_access&) = delete;
  virtual ~block_access() = default;

  virtual void read(block_id block, std::span<std::byte> target) = 0;
  virtual void write(block_id block, std::span<const std::byte> source) = 0;

  /// Call it before a transfer. Afterwards this thread may name the pool's memory, and no step
  /// writes to a block that has been freed.
  virtual void prepare() {}

  /// Names the GPU, if lanes can be opened to others. Otherwise it is empty.
  [[nodiscard]] virtual std::string lane_end() const { return {}; }
  /// The sender makes an invitation, and then both sides open the lane with it.
  [[nodiscard]] virtual std::string invite() { return {}; }
  [[nodiscard]] virtual std::unique_ptr<block_lane> open_lane(const std::string& /*invitation*/,
                                                              bool /*is_sender*/) {
    throw peer_error("this pool has no lanes");
  }
};

} // namespace troupe::engine
