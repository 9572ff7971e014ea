#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "transport/wire/frame.hpp"

namespace troupe::transport::wire {

/// The first words of a node that has dialled. The node that accepts answers with its own.
struct peer_greeting {
  std::string cluster;
  std::string from;
  std::string to;
  /// Random, and new each time the sender starts to listen.
  std::uint64_t start = 0;
  /// Counts the greetings of that start, so that one which was overtaken can be told.
  std::uint64_t number = 0;
  /// Random, and chosen by the node that dialled.
  std::uint64_t link = 0;
};

struct peer_refusal {
  std::string reason;
};

using peer_preamble = std::variant<peer_greeting, peer_refusal>;

frame encode_preamble(const peer_preamble& message);

/// Absent: a kind of message that a later release has added. Throws `wire_error`.
std::optional<peer_preamble> decode_preamble(const frame& bytes);

/// A part of one frame. The parts of a channel come in order.
struct frame_piece {
  std::uint8_t channel = 0;
  bool is_last = true;
  frame bytes;
};

/// All that travels on a link once it stands.
struct peer_packet {
  std::uint64_t link = 0;
  /// How much the sender has read since the link began.
  std::uint64_t read_bytes = 0;
  std::vector<frame_piece> pieces;
};

frame encode_packet(peer_packet packet);

/// Like `decode_preamble`.
std::optional<peer_packet> decode_packet(const frame& bytes);

} // namespace troupe::transport::wire
