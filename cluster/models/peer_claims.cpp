#include "cluster/models/peer_claims.hpp"

#include <algorithm>
#include <iterator>

#include "config/model_address.hpp"

namespace troupe::cluster {
namespace {

constexpr std::chrono::seconds time_to_answer{3};
constexpr std::chrono::minutes time_to_hash{5};

} // namespace

peer_claims::peer_claims(const cluster_view& view, const model_edition& edition, time_point since,
                         time_point now) {
  for (const node_view& node : view.nodes) {
    if (node.name() == view.self || node.state == node_state::down) {
      continue;
    }
    const model_claim* claim = node.status.find_claim(edition);
    const duration waited = now - std::max(since, node.up_since);
    bool is_awaited = false;
    if (claim == nullptr) {
      is_awaited = (is_path(edition) || node.status.settings.http) &&
                   (node.state == node_state::joining || waited < time_to_answer);
    } else {
      claims_.push_back({node.name(), *claim});
      is_awaited = claim->stage == claim_stage::looking &&
                   waited < (is_path(edition) ? time_to_hash : time_to_answer);
    }
    if (is_awaited) {
      awaited_.push_back(node.name());
    }
  }
}

std::vector<peer_claim> peer_claims::at(claim_stage stage) const {
  std::vector<peer_claim> found;
  std::ranges::copy_if(claims_, std::back_inserter(found), [&](const peer_claim& each) {
    return each.claim.stage == stage &&
           (stage == claim_stage::failed || !each.claim.version.empty());
  });
  return found;
}

bool is_path(const model_edition& edition) {
  return config::place_of_model(edition.model) == config::model_place::path;
}

} // namespace troupe::cluster
