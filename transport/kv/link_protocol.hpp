#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/types/kv_letter.hpp"

// What the two ends of a link say through UCX. A change to it needs a new `kv_layout::version`.

namespace troupe::transport::kv {

static_assert(std::endian::native == std::endian::little, "headers are sent as they lie in memory");

// Before it sends a block, UCX introduces the two endpoints to each other. Version 1.13 aborts if a
// link ends while the answer to that still waits for a TCP connection. So each side first connects
// and then says so, in a message that is short enough to need no introduction.

/// From the sender: the link's id, and then the sender's UCX address.
inline constexpr unsigned greeting_message = 1;
/// From the receiver: the link's id. Blocks may now come.
inline constexpr unsigned welcome_message = 2;
/// A `block_header`, and a block that moves only once the receiver has accepted the header.
inline constexpr unsigned block_message = 3;
/// From a sender on a GPU: the link's id, and then its invitation to a lane.
inline constexpr unsigned lane_message = 4;
/// The link's id, and the `block_header` of the next block in that lane.
inline constexpr unsigned lane_block_message = 5;

struct block_header {
  engine::transfer_token token;
  /// Among the transfer's expected blocks.
  std::uint64_t index = 0;
};

/// How to reach the receiving end of a link.
struct link_address {
  /// Random. It tells the link from an earlier one on the same port.
  std::uint64_t id = 0;
  /// See `this_neighbourhood`.
  std::string neighbourhood;
  /// UCX's addresses: with shared memory, for neighbours, and without.
  std::string near;
  std::string far;
  /// Of a pool on a GPU: its `lane_end`, and whether UCX cannot reach it.
  std::string lane_end;
  bool is_staged = false;
};

/// Equal for processes that can use shared memory together. UCX would also try it between users,
/// who cannot attach each other's, and between network namespaces, where its wake-ups get lost.
const std::string& this_neighbourhood();

std::uint64_t random_link_id();

/// As a greeting or a welcome starts.
std::string link_id_bytes(std::uint64_t id);

std::string encode(const link_address& address);

/// UCX trusts an address blindly, so this checks a sum. Throws `link_error`.
link_address decode_link_address(std::string_view bytes);

} // namespace troupe::transport::kv
