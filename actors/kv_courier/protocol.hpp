#pragma once

#include "actors/framework/caf.hpp"
#include "cluster/types/ids.hpp"
#include "engine/types/kv_letter.hpp"

namespace troupe::actors {

/// From a link: its worker's letter to a replica on any node. If that one has no worker or cannot
/// be reached, the link gets `kv_peer_lost`. A letter may also vanish, so its transfer has a lease.
struct post_letter {
  cluster::replica_id author;
  engine::addressed_letter mail;
};

/// To a link, for its worker. Nothing comes back.
struct letter_arrived {
  engine::addressed_letter mail;
};

/// To the links whose workers have had letters from that peer or for it, and to no other. It comes
/// before any letter of the peer's next worker. Nothing comes back.
struct kv_peer_lost {
  engine::kv_peer peer;
};

using kv_addressee = accepts<letter_arrived, kv_peer_lost>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::post_letter)
TROUPE_LOCAL_MESSAGE(troupe::actors::letter_arrived)
TROUPE_LOCAL_MESSAGE(troupe::actors::kv_peer_lost)
