#pragma once

#include <cstdint>
#include <string>

#include "actors/framework/address.hpp"
#include "actors/membership/view_changed.hpp"
#include "transport/wire/frame.hpp"

namespace troupe::actors {

/// Says which actor of a node a frame is for. The numbers travel, and are never reused.
enum class channel : std::uint8_t {
  membership = 0,
  relay = 1,
  admin = 2,
  events = 3,
  kv = 4,
  shards = 5,
  accounts = 6,
  models = 7
};

/// Dials the node if there is no link to it. A link keeps each channel's order and loses nothing.
/// When it breaks, or cannot be made, or has too much unread, its frames are dropped and
/// `peer_lost` follows. A frame for this node itself is delivered like any other. Nothing comes
/// back.
struct send_to_peer {
  std::string node;
  channel to = channel::membership;
  transport::wire::frame bytes;
};

/// It takes peers' addresses from the view, and accepts any node that proves to be of this cluster.
using peer_network_actor = accepts<send_to_peer, view_changed>;

struct peer_frame {
  std::string node;
  transport::wire::frame bytes;
};

/// To every channel: frames to or from that node may have been lost. Both ends get it, each after
/// the last frame of the old link and before the first of a new one. A link that is silent for a
/// few seconds is broken. A network that ends or fails sends it for each of its links.
struct peer_lost {
  std::string node;
};

using peer_listener = accepts<peer_frame, peer_lost>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::send_to_peer)
TROUPE_LOCAL_MESSAGE(troupe::actors::peer_frame)
TROUPE_LOCAL_MESSAGE(troupe::actors::peer_lost)
