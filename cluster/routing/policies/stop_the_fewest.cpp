#include "cluster/routing/policies/catalog.hpp"

namespace troupe::cluster {

/// Guaranteed work preempts the rest. Among equals it takes the replica where it stops the fewest:
/// with N sequences there, the score counts 1 + 0.01 N / (1 + N) times.
double stop_the_fewest(const route_request& request, const replica_offer& offer) {
  if (request.is_job || !offer.demand.is_guaranteed) {
    return offer.score;
  }
  const double sequences = offer.target->work().sequences();
  return offer.score * (1 + (0.01 * sequences / (1 + sequences)));
}

} // namespace troupe::cluster
