#include "transport/peer/multiplexer.hpp"

#include <catch2/catch.hpp>

namespace troupe::transport::peer {
namespace {

/// Carries all that `from` may send, and returns what arrives.
std::vector<multiplexer::arrival> carry(multiplexer& from, multiplexer& to) {
  std::vector<multiplexer::arrival> arrived;
  while (std::optional<wire::peer_packet> packet = from.next_packet()) {
    for (multiplexer::arrival& each :
         to.receive(*wire::decode_packet(wire::encode_packet(std::move(*packet))))) {
      arrived.push_back(std::move(each));
    }
  }
  return arrived;
}

TEST_CASE("a heartbeat passes a large frame of another channel") {
  multiplexer sender;
  multiplexer receiver;
  const wire::frame large(3 * multiplexer::window_bytes, 'x');
  REQUIRE(sender.push(1, large));
  CHECK(carry(sender, receiver).empty());
  CHECK(sender.waiting_bytes() >= 2 * multiplexer::window_bytes);

  REQUIRE(sender.push(0, {'!'}));
  CHECK(carry(sender, receiver).empty());
  carry(receiver, sender);
  const std::vector<multiplexer::arrival> early = carry(sender, receiver);
  REQUIRE(early.size() == 1);
  CHECK(early[0].channel == 0);

  carry(receiver, sender);
  const std::vector<multiplexer::arrival> late = carry(sender, receiver);
  REQUIRE(late.size() == 1);
  CHECK((late[0].bytes == large));
  CHECK(sender.waiting_bytes() == 0);
}

TEST_CASE("small frames share a packet") {
  multiplexer sender;
  for (int count = 0; count < 100; ++count) {
    REQUIRE(sender.push(1, {'x'}));
  }
  CHECK(sender.next_packet()->pieces.size() == 100);
  CHECK_FALSE(sender.next_packet());
}

TEST_CASE("neither end holds more than the limit") {
  multiplexer end;
  const wire::frame half(multiplexer::waiting_limit_bytes / 2);
  CHECK(end.push(1, half));
  CHECK_FALSE(end.push(2, half));
  CHECK_THROWS_AS(end.receive({.pieces = {{1, false, half}, {1, false, half}, {1, false, {'x'}}}}),
                  wire::wire_error);
}

} // namespace
} // namespace troupe::transport::peer
