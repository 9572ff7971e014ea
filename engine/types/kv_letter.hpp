#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/types/ids.hpp"
#include "engine/types/kv_transfer.hpp"
#include "engine/types/ranks.hpp"

// What two engines say to each other about a transfer, over the actors' links. The blocks go beside
// it. Offers and receipts hold totals and are repeated, which also renews the other side's lease.

namespace troupe::engine {

/// Drawn at random by the receiver. Blocks that do not carry it are dropped.
struct transfer_token {
  /// Names the transfer to operators.
  std::uint64_t id = 0;
  std::uint64_t secret = 0;

  auto operator<=>(const transfer_token&) const = default;
};

/// Blocks mean the same to two engines only if all of this is equal.
struct kv_layout {
  /// Of this protocol.
  std::uint32_t version = 1;
  std::string weights_id;
  std::string numerics_id;
  std::uint32_t block_tokens = 0;
  std::uint64_t block_bytes = 0;

  bool operator==(const kv_layout&) const = default;
};

/// The receiver's handshake. It is ready for the blocks from `first_block` on.
struct kv_ask {
  kv_layout layout;
  transfer_purpose purpose = transfer_purpose::prefill;
  std::string scope;
  /// From position 0.
  std::vector<token_id> tokens;
  std::uint32_t first_block = 0;
  std::int32_t priority = 0;
  /// Of its block mover.
  std::string address;
  bool is_guaranteed = false;

  bool operator==(const kv_ask&) const = default;
};

/// From the sender. Blocks are counted from the ask's first.
struct kv_offer {
  /// The blocks that it has sent reach to this position.
  std::uint32_t tokens = 0;
  /// Leading tokens that it did not have to compute.
  std::uint32_t cached_tokens = 0;
  /// It still held these when it got their receipt, so they were not read after being reused.
  std::uint32_t sealed_blocks = 0;
  /// No more blocks follow.
  bool is_last = false;

  bool operator==(const kv_offer&) const = default;
};

/// From the receiver.
struct kv_receipt {
  std::uint32_t blocks = 0;
  std::string transport;

  bool operator==(const kv_receipt&) const = default;
};

/// From either side, which has then let go. It is never answered.
struct kv_abort {
  /// Absent: the request was cancelled.
  std::optional<std::string> error;
  /// The error is one of load, and the next transfer may well succeed.
  bool is_link_sound = false;

  bool operator==(const kv_abort&) const = default;
};

/// Has one of its five parts.
struct kv_letter {
  transfer_token token;
  std::optional<kv_ask> ask;
  std::optional<kv_offer> offer;
  std::optional<kv_receipt> receipt;
  std::optional<kv_abort> abort;
  /// It belongs to no transfer, and is for the worker itself.
  std::optional<rank_note> note;

  bool operator==(const kv_letter&) const = default;
};

struct addressed_letter {
  /// The addressee on the way out of a worker, and the author on the way in.
  kv_peer peer;
  kv_letter letter;

  bool operator==(const addressed_letter&) const = default;
};

} // namespace troupe::engine
