#include "transport/wire/peer_messages.hpp"

#include <utility>

#include "transport/wire/codec.hpp"

namespace troupe::transport::wire {

template <>
struct schema<peer_greeting> {
  static constexpr std::string_view kind = "greeting";
  static constexpr std::tuple fields{
      field{"cluster", &peer_greeting::cluster}, field{"from", &peer_greeting::from},
      field{"to", &peer_greeting::to},           field{"start", &peer_greeting::start},
      field{"number", &peer_greeting::number},   field{"link", &peer_greeting::link}};
};

template <>
struct schema<peer_refusal> {
  static constexpr std::string_view kind = "refusal";
  static constexpr std::tuple fields{field{"reason", &peer_refusal::reason}};
};

template <>
struct schema<frame_piece> {
  static constexpr std::tuple fields{field{"channel", &frame_piece::channel},
                                     field{"last", &frame_piece::is_last},
                                     field{"bytes", &frame_piece::bytes}};
};

template <>
struct schema<peer_packet> {
  static constexpr std::string_view kind = "packet";
  static constexpr std::tuple fields{field{"link", &peer_packet::link},
                                     field{"read", &peer_packet::read_bytes},
                                     field{"pieces", &peer_packet::pieces}};
};

frame encode_preamble(const peer_preamble& message) {
  return frame_writer::encode(message);
}

std::optional<peer_preamble> decode_preamble(const frame& bytes) {
  return frame_reader::decode<peer_preamble>(bytes);
}

frame encode_packet(peer_packet packet) {
  return frame_writer::encode(std::variant<peer_packet>(std::move(packet)));
}

std::optional<peer_packet> decode_packet(const frame& bytes) {
  auto message = frame_reader::decode<std::variant<peer_packet>>(bytes);
  return message ? std::optional(std::get<peer_packet>(std::move(*message))) : std::nullopt;
}

} // namespace troupe::transport::wire
