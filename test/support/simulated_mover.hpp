#pragma once

#include <chrono>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/ports/block_mover.hpp"

// A block mover for virtual time. For one thread only.

namespace troupe::test {

class simulated_mover;

/// The movers that can reach each other, by address.
struct simulated_fabric {
  std::map<std::string, simulated_mover*> movers;
  std::uint64_t addresses = 0;
  /// How long a landing that still lacks blocks takes to close.
  std::chrono::nanoseconds closing_time = std::chrono::milliseconds(4);
  /// Blocks vanish on their way, and nobody is told.
  bool loses_blocks = false;
};

/// As over shared memory, the receiver reads each block when its time comes, whatever the sender's
/// pool holds by then, and whether or not the sender is frozen.
class simulated_mover final : public engine::block_mover {
public:
  /// Runs a job after a delay, on the owner's turn, unless the owner has ended by then.
  using timer = std::function<void(std::chrono::nanoseconds, std::function<void()>)>;

  static constexpr std::chrono::milliseconds block_time{2};

  simulated_mover(std::shared_ptr<simulated_fabric> fabric, engine::pool_memory pool,
                  listener on_event, timer later)
      : fabric_(std::move(fabric)),
        address_(std::to_string(++fabric_->addresses)),
        pool_(pool),
        on_event_(std::move(on_event)),
        later_(std::move(later)) {
    fabric_->movers[address_] = this;
  }
  simulated_mover(const simulated_mover&) = delete;
  simulated_mover& operator=(const simulated_mover&) = delete;
  ~simulated_mover() override { fabric_->movers.erase(address_); }

  void expect(const engine::kv_peer& /*sender*/, engine::transfer_token token,
              std::vector<engine::block_id> blocks) override {
    landings_[token] = {std::move(blocks)};
    later_({}, [this, token] { on_event_(engine::landing_opened{token, address_}); });
  }

  /// Blocks go on landing for a while, and at the last moment rubbish lands in all that have not.
  void revoke(engine::transfer_token token) override {
    const landing& target = landings_.at(token);
    const bool is_full = target.leading == target.blocks.size();
    later_(is_full ? block_time : fabric_->closing_time, [this, token] {
      spoil(landings_.extract(token).mapped());
      on_event_(engine::landing_closed{token});
    });
  }

  void send(const engine::kv_peer& /*receiver*/, const std::string& address,
            engine::transfer_token token, std::uint32_t first,
            std::vector<engine::block_id> blocks) override {
    const auto found = fabric_->movers.find(address);
    if (found == fabric_->movers.end()) {
      return;
    }
    simulated_mover* receiver = found->second;
    for (std::uint32_t index = 0; index < blocks.size(); ++index) {
      receiver->later_((index + 1) * block_time,
                       [receiver, token, from = address_, place = first + index,
                        block = blocks[index]] { receiver->land(token, place, from, block); });
    }
  }

  void drop(const engine::kv_peer& /*peer*/) override {}

  [[nodiscard]] bool pins_pool() const override { return false; }

private:
  struct landing {
    std::vector<engine::block_id> blocks;
    std::vector<bool> is_filled = std::vector<bool>(blocks.size());
    std::uint32_t leading = 0;
  };

  [[nodiscard]] std::byte* bytes_of(engine::block_id block) const {
    return pool_.start + (static_cast<std::size_t>(block) * pool_.block_bytes);
  }

  void spoil(const landing& target) {
    for (std::size_t place = 0; place < target.blocks.size(); ++place) {
      if (!target.is_filled[place]) {
        std::memset(bytes_of(target.blocks[place]), 0xA5, pool_.block_bytes);
      }
    }
  }

  void land(engine::transfer_token token, std::uint32_t place, const std::string& from,
            engine::block_id block) {
    const auto open = landings_.find(token);
    const auto sender = fabric_->movers.find(from);
    if (open == landings_.end() || sender == fabric_->movers.end() || fabric_->loses_blocks) {
      return;
    }
    landing& target = open->second;
    std::memcpy(bytes_of(target.blocks.at(place)), sender->second->bytes_of(block),
                pool_.block_bytes);
    target.is_filled[place] = true;
    if (place == target.leading) {
      while (target.leading < target.blocks.size() && target.is_filled[target.leading]) {
        ++target.leading;
      }
      on_event_(engine::blocks_landed{token, target.leading, "simulated"});
    }
  }

  std::shared_ptr<simulated_fabric> fabric_;
  std::string address_;
  engine::pool_memory pool_;
  listener on_event_;
  timer later_;
  std::map<engine::transfer_token, landing> landings_;
};

} // namespace troupe::test
