#pragma once

#include <cstdint>
#include <string>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// From worst to best.
enum class decoder_prospect : std::uint8_t {
  /// No live node reports one. Just after an order, that may be only a matter of time.
  unseen,
  /// Each has failed, is ending, or has no room.
  stalled,
  /// One is on its first start, or is about to be placed.
  starting,
  ready,
};

struct decoder_outlook {
  decoder_prospect prospect = decoder_prospect::unseen;
  /// As in "decoder chat-1 on node b is ready".
  std::string reason = "no node that is up runs a decoder";
};

/// How it stands with the best of the replicas that could take over a prefill replica's prompts:
/// those of its endpoint and model that are assigned to decode. A prefill replica that stands in is
/// not among them, or two would each give way to the other.
decoder_outlook look_for_decoders(const assignment& prefiller, const cluster_view& view);

} // namespace troupe::cluster
