#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/ports/block_access.hpp"
#include "engine/types/ids.hpp"
#include "engine/types/kv_letter.hpp"

namespace troupe::engine {

/// A KV pool as bytes. Block b starts at `start + b * block_bytes`, and is [layer][KV head] pages.
struct pool_memory {
  /// Null if several ranks each hold a part of every block.
  std::byte* start = nullptr;
  std::size_t block_bytes = 0;
  std::uint32_t blocks = 0;
  /// The GPU that holds it. Absent: it is in host memory.
  std::optional<std::int32_t> gpu;
  /// Null if it is all in host memory. It lives as long as the pool.
  block_access* access = nullptr;
};

/// Answers `expect`. The sender needs `address`, which is any bytes.
struct landing_opened {
  transfer_token token;
  std::string address;
};

/// The first `blocks` of those expected are complete. The count only grows.
struct blocks_landed {
  transfer_token token;
  std::uint32_t blocks = 0;
  /// Such as `ucx-shm`, `ucx-tcp`, `ucx-rdma` or `nccl`.
  std::string transport;
};

/// On either side. A failure may also go unreported, so a transfer needs a deadline.
struct move_failed {
  transfer_token token;
  std::string error;
  /// The link works, and the receiver has turned a block away over it.
  bool is_refusal = false;
};

/// Answers `revoke`. No byte lands in the transfer's blocks from now on.
struct landing_closed {
  transfer_token token;
};

using mover_event = std::variant<landing_opened, blocks_landed, move_failed, landing_closed>;

/// Copies blocks straight from one worker's pool into another's. Any thread may call it. No call
/// blocks, throws or calls the listener, and calls take effect in their order.
class block_mover {
public:
  /// Called on the mover's own thread, with none of its locks held.
  using listener = std::function<void(mover_event)>;

  block_mover() = default;
  block_mover(const block_mover&) = delete;
  block_mover& operator=(const block_mover&) = delete;
  /// Nothing is read, written or reported after it.
  virtual ~block_mover() = default;

  /// Lets the holder of `token` write each of these blocks once, until `revoke`.
  virtual void expect(const kv_peer& sender, transfer_token token,
                      std::vector<block_id> blocks) = 0;

  /// Must follow each `expect`, however the transfer went. `landing_closed` comes within moments,
  /// even if the sender is frozen in mid-write. That may fail other transfers from the same sender.
  virtual void revoke(transfer_token token) = 0;

  /// Copies `blocks` to the receiver's expected ones, from its `first` on. Only the receiver learns
  /// when they have been read. Until then they may be read at any time, but never written.
  virtual void send(const kv_peer& receiver, const std::string& address, transfer_token token,
                    std::uint32_t first, std::vector<block_id> blocks) = 0;

  /// Ends the links to and from one peer, with all that is under way on them, and no other. The
  /// next transfer makes a new one.
  virtual void drop(const kv_peer& peer) = 0;

  /// Whether a device may hold the pool's pages by their physical addresses. No block's memory may
  /// then go back to the system. It turns true only within `expect` or `send`.
  [[nodiscard]] virtual bool pins_pool() const = 0;
};

using mover_factory =
    std::function<std::unique_ptr<block_mover>(pool_memory, block_mover::listener)>;

} // namespace troupe::engine
