#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/batching/scheduler.hpp"
#include "engine/exchange/transfer_journal.hpp"
#include "engine/ports/block_mover.hpp"
#include "engine/types/kv_letter.hpp"

namespace troupe::engine {

/// Each side lets go of a transfer after this long without a letter. The receiver also does after
/// this long without a block that has been offered.
inline constexpr std::chrono::seconds transfer_lease{3};
/// Each side repeats its last letter this often.
inline constexpr std::chrono::milliseconds lease_renewal{500};

/// Moments at which a fault can be played. The letter that belongs to one has not left yet.
enum class transfer_stage : std::uint8_t {
  // The receiver's.
  asking,
  /// The first block has landed.
  receiving,
  /// The last has.
  received,
  /// The sender has confirmed it.
  sealed,
  // The sender's.
  accepting,
  /// The first blocks have gone to the mover.
  sending,
  /// The last receipt has come.
  sealing,
};

/// It also gets the transfer's tokens.
using stage_listener = std::function<void(transfer_stage, std::span<const token_id>)>;

/// What the two sides of one engine's transfers share.
struct transfer_terms {
  scheduler& sequences;
  block_mover& mover;
  kv_layout layout;
  std::function<std::uint64_t()> random;
  stage_listener on_stage;
  transfer_journal journal;
  std::vector<addressed_letter> outbox;

  void reach(transfer_stage stage, std::span<const token_id> tokens) const {
    if (on_stage) {
      on_stage(stage, tokens);
    }
  }
};

/// How many blocks from `first_block` on hold the positions before `tokens`.
constexpr std::uint32_t blocks_between(std::uint32_t first_block, std::size_t tokens) {
  const auto end = static_cast<std::uint32_t>(blocks_for(tokens));
  return end > first_block ? end - first_block : 0;
}

} // namespace troupe::engine
