#include "transport/peer/multiplexer.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace troupe::transport::peer {
namespace {

/// Counted for each frame on top of its bytes, so that empty ones are bounded too. Both ends of a
/// link must count alike.
constexpr std::size_t frame_overhead_bytes = 32;

std::size_t weight(const wire::frame_piece& piece) {
  return piece.bytes.size() + (piece.is_last ? frame_overhead_bytes : 0);
}

} // namespace

bool multiplexer::push(std::uint8_t channel, wire::frame bytes) {
  const std::size_t added = bytes.size() + frame_overhead_bytes;
  if (waiting_bytes_ + added > waiting_limit_bytes) {
    return false;
  }
  waiting_bytes_ += added;
  lanes_[channel].frames.push_back(std::move(bytes));
  return true;
}

std::optional<wire::peer_packet> multiplexer::next_packet() {
  wire::peer_packet packet{.read_bytes = read_bytes_};
  const std::uint64_t stop =
      std::min(sent_bytes_ + piece_bytes, read_by_peer_bytes_ + window_bytes);
  while (!lanes_.empty() && sent_bytes_ < stop) {
    const std::size_t taken = weight(packet.pieces.emplace_back(cut_piece()));
    sent_bytes_ += taken;
    waiting_bytes_ -= taken;
  }
  if (packet.pieces.empty() && read_bytes_ - reported_bytes_ < window_bytes / 4) {
    return std::nullopt;
  }
  reported_bytes_ = read_bytes_;
  return packet;
}

std::vector<multiplexer::arrival> multiplexer::receive(wire::peer_packet packet) {
  read_by_peer_bytes_ = std::clamp(packet.read_bytes, read_by_peer_bytes_, sent_bytes_);
  std::vector<arrival> whole;
  for (wire::frame_piece& piece : packet.pieces) {
    read_bytes_ += weight(piece);
    wire::frame& joined = arriving_[piece.channel];
    if (joined.size() + piece.bytes.size() > waiting_limit_bytes) {
      throw wire::wire_error(fmt::format("a frame has over {} bytes", waiting_limit_bytes));
    }
    joined.insert(joined.end(), piece.bytes.begin(), piece.bytes.end());
    if (piece.is_last) {
      whole.push_back({piece.channel, std::exchange(joined, {})});
    }
  }
  return whole;
}

wire::frame_piece multiplexer::cut_piece() {
  auto turn = lanes_.upper_bound(last_turn_);
  turn = turn == lanes_.end() ? lanes_.begin() : turn;
  auto& [channel, waiting] = *turn;
  last_turn_ = channel;

  const wire::frame& first = waiting.frames.front();
  const std::size_t size = std::min(piece_bytes, first.size() - waiting.sent_bytes);
  const char* begin = first.data() + waiting.sent_bytes;
  waiting.sent_bytes += size;
  wire::frame_piece piece{channel, waiting.sent_bytes == first.size(), {begin, begin + size}};
  if (piece.is_last) {
    waiting.frames.pop_front();
    waiting.sent_bytes = 0;
  }
  if (waiting.frames.empty()) {
    lanes_.erase(turn);
  }
  return piece;
}

} // namespace troupe::transport::peer
