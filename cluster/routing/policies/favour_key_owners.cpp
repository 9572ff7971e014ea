#include "cluster/routing/policies/catalog.hpp"

namespace troupe::cluster {

/// An owner keeps a key unless another replica is much better: later requests of the key, from any
/// ingress, will look there first.
double favour_key_owners(const route_request& request, const replica_offer& offer) {
  constexpr double session_discount = 0.8;
  constexpr double prefix_discount = 0.95;
  // An outside engine does not say what it has cached.
  constexpr double cached_share_of_job = 0.5;
  if (!offer.owns_key) {
    return offer.score;
  }
  if (request.is_job) {
    return session_discount * (offer.score - (cached_share_of_job * offer.prompt_seconds));
  }
  return offer.score * (request.wishes.claim.session.empty() ? prefix_discount : session_discount);
}

} // namespace troupe::cluster
