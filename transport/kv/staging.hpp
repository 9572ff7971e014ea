#pragma once

#include <cstddef>
#include <vector>

#include "transport/kv/ucx_context.hpp"

namespace troupe::transport::kv {

/// Where UCX reads or writes one block.
struct block_room {
  std::byte* start = nullptr;
  /// Empty if `start` is in the pool.
  std::vector<std::byte> copy;
};

/// Gives one link the pool's own blocks, or copies of them where UCX cannot reach those. Calls
/// throw as the pool's `access` does.
class staging {
public:
  explicit staging(const ucx_context& context)
      : pool_(context.pool()), is_staged_(context.is_staged()) {}

  [[nodiscard]] block_room for_receiving(engine::block_id block) {
    if (!is_staged_) {
      return {pool_.start + (static_cast<std::size_t>(block) * pool_.block_bytes)};
    }
    if (unused_.empty()) {
      unused_.emplace_back(pool_.block_bytes);
    }
    block_room room{unused_.back().data(), std::move(unused_.back())};
    unused_.pop_back();
    return room;
  }

  [[nodiscard]] block_room for_sending(engine::block_id block) {
    block_room room = for_receiving(block);
    if (is_staged_) {
      pool_.access->read(block, room.copy);
    }
    return room;
  }

  void land(engine::block_id block, block_room room) {
    if (is_staged_) {
      pool_.access->write(block, room.copy);
    }
    give_back(std::move(room));
  }

  void give_back(block_room room) {
    if (!room.copy.empty()) {
      unused_.push_back(std::move(room.copy));
    }
  }

private:
  engine::pool_memory pool_;
  bool is_staged_;
  std::vector<std::vector<std::byte>> unused_;
};

} // namespace troupe::transport::kv
