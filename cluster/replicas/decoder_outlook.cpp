#include "cluster/replicas/decoder_outlook.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

decoder_prospect prospect_of(const replica_view& decoder) {
  if (decoder.state == replica_state::ready) {
    return decoder_prospect::ready;
  }
  return decoder.has_settled ? decoder_prospect::stalled : decoder_prospect::starting;
}

std::string describe_decoder(const replica_view& decoder) {
  return fmt::format("decoder {}{} {} {}", to_string(decoder.id),
                     decoder.node.empty() ? "" : " on node " + decoder.node,
                     decoder.state == replica_state::failed ? "has" : "is",
                     to_string(decoder.state));
}

} // namespace

decoder_outlook look_for_decoders(const assignment& prefiller, const cluster_view& view) {
  decoder_outlook best;
  const auto consider = [&](const replica_view& decoder) {
    if (decoder.id.endpoint == prefiller.replica.endpoint &&
        decoder.model == prefiller.settings.model && prospect_of(decoder) > best.prospect) {
      best = {prospect_of(decoder), describe_decoder(decoder)};
    }
  };
  for (const node_view& node : view.nodes) {
    for (const assignment& order : node.status.assignments) {
      if (!node.is_alive() || order.role == replica_role::prefill || order.replica.is_follower()) {
        continue;
      }
      const std::vector<replica_view>& reported = node.status.replicas;
      if (const auto found = std::ranges::find(reported, order.replica, &replica_view::id);
          found != reported.end()) {
        consider(*found);
      } else {
        consider({order.replica, node.name(), order.revision, order.settings.model});
      }
    }
  }
  if (view.order) {
    for (const replica_view& pending : view.order->pending) {
      if (pending.role != replica_role::prefill) {
        consider(pending);
      }
    }
  }
  return best;
}

} // namespace troupe::cluster
