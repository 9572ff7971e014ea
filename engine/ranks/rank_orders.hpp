#pragma once

#include <cstdint>
#include <vector>

#include "engine/device/step_batch.hpp"
#include "engine/ports/rank_channel.hpp"

// What rank 0 tells its followers. They never learn a token, or how it is drawn.

namespace troupe::engine {

enum class order_kind : std::uint32_t { run, populate, discard, read, write };

/// Begins each order.
struct order_head {
  order_kind kind = order_kind::run;
  /// To read or write, on the channel for blocks: the block, whose bytes follow. Otherwise the
  /// number of words that follow.
  std::uint32_t number = 0;
};

void send_head(rank_channel& channel, order_head head);
order_head receive_head(rank_channel& channel);

/// Replaces `words` with all that a follower needs of a step.
void encode_step(const step_batch& batch, std::vector<block_id>& words);

/// Points into `words`, and into `zeros` for its tokens.
void decode_step(std::span<const block_id> words, std::vector<token_id>& zeros, step_batch& batch);

} // namespace troupe::engine
