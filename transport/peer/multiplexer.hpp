#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "transport/wire/peer_messages.hpp"

namespace troupe::transport::peer {

/// One end of a link: cuts the frames of several channels into packets, and joins them again.
///
/// Channels take turns, a piece each, and only `window_bytes` may be unread by the other end. So
/// whatever carries the packets needs no bound of its own, and a heartbeat waits behind one window
/// at most, however large the frames of other channels are.
class multiplexer {
public:
  static constexpr std::size_t piece_bytes = 64UL << 10U;
  static constexpr std::size_t window_bytes = 1UL << 20U;
  /// Of the frames that wait for the window, and so of any one frame.
  static constexpr std::size_t waiting_limit_bytes = 64UL << 20U;

  struct arrival {
    std::uint8_t channel = 0;
    wire::frame bytes;
  };

  /// False if too much is waiting.
  [[nodiscard]] bool push(std::uint8_t channel, wire::frame bytes);
  /// Absent while there is nothing that may be sent. The caller fills in `link`.
  std::optional<wire::peer_packet> next_packet();
  /// Returns the frames that the packet completes. Throws `wire_error`.
  std::vector<arrival> receive(wire::peer_packet packet);

  [[nodiscard]] std::size_t waiting_bytes() const { return waiting_bytes_; }

private:
  struct lane {
    std::deque<wire::frame> frames;
    /// Of the first frame.
    std::size_t sent_bytes = 0;
  };

  wire::frame_piece cut_piece();

  /// None is empty.
  std::map<std::uint8_t, lane> lanes_;
  std::uint8_t last_turn_ = 0;
  std::size_t waiting_bytes_ = 0;
  std::uint64_t sent_bytes_ = 0;
  std::uint64_t read_by_peer_bytes_ = 0;

  std::map<std::uint8_t, wire::frame> arriving_;
  std::uint64_t read_bytes_ = 0;
  std::uint64_t reported_bytes_ = 0;
};

} // namespace troupe::transport::peer
