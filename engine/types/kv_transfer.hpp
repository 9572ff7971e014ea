#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/types/ids.hpp"

// A transfer copies the KV blocks of one sequence's start from a sender's pool to a receiver's.

namespace troupe::engine {

/// Another replica. An engine only hands the name back to its node.
struct kv_peer {
  std::string node;
  std::string replica;

  auto operator<=>(const kv_peer&) const = default;
};

enum class transfer_purpose : std::uint8_t {
  /// The sender computes what it lacks.
  prefill,
  /// The sender gives what it has cached.
  prefix,
  /// Copies a stream that still runs on the sender. The sequence is refused unless it fits at once.
  /// It computes nothing, and keeps its room until it is cancelled.
  precopy,
  /// Brings the rest of a stream that has moved.
  migration,
};

std::string_view to_string(transfer_purpose purpose);

/// Where a sequence gets the blocks that its own replica has not cached.
struct kv_source {
  kv_peer peer;
  transfer_purpose purpose = transfer_purpose::prefill;
  /// The receiver computes fewer missing tokens by itself. Only it knows what it has cached.
  std::uint32_t least_tokens = block_tokens;
  /// The longest wait for a live sender's next block.
  std::chrono::milliseconds patience = std::chrono::seconds(30);

  bool operator==(const kv_source&) const = default;
};

/// What asking a source has brought. The receiver computes whatever is still missing.
struct fetch_result {
  transfer_purpose purpose = transfer_purpose::prefill;
  std::uint64_t bytes = 0;
  /// Such as `ucx-shm`. Empty if nothing came.
  std::string transport;
  std::optional<std::string> error;

  bool operator==(const fetch_result&) const = default;
};

/// Where a worker may listen for blocks.
struct transfer_site {
  /// A name or an address of its node.
  std::string host = "127.0.0.1";
  /// Both 0: any port.
  std::uint16_t first_port = 0;
  std::uint16_t last_port = 0;

  bool operator==(const transfer_site&) const = default;
};

enum class transfer_state : std::uint8_t {
  /// For the sender's answer, or for blocks that it has yet to compute.
  waiting,
  moving,
  /// It has failed, and keeps its blocks until nothing can write to them.
  revoking,
  done,
  failed,
  cancelled,
};

std::string_view to_string(transfer_state state);

struct transfer_view {
  /// The same on both sides.
  std::uint64_t id = 0;
  bool is_inbound = false;
  kv_peer peer;
  transfer_purpose purpose = transfer_purpose::prefill;
  transfer_state state = transfer_state::waiting;
  /// That the receiver has asked for, and has got.
  std::uint32_t blocks = 0;
  std::uint32_t blocks_moved = 0;
  std::optional<std::string> error;

  bool operator==(const transfer_view&) const = default;
};

/// What a worker knows of its way to one peer's worker, for as long as both live.
struct kv_link_view {
  kv_peer peer;
  /// Empty until a block has crossed.
  std::string transport;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  /// Of sending. Absent: not measured lately.
  std::optional<double> bytes_per_second;
  /// Present for a while after a transfer has failed. Routers then avoid the pair.
  std::optional<std::string> error;

  bool operator==(const kv_link_view&) const = default;
};

struct kv_status {
  /// At most 32 that are under way, then the last 8 that have ended.
  std::vector<transfer_view> transfers;
  std::vector<kv_link_view> links;

  bool operator==(const kv_status&) const = default;
};

} // namespace troupe::engine
