#include "cluster/models/cache_needs.hpp"

#include "config/model_address.hpp"

namespace troupe::cluster {

bool cache_needs::keeps(const model_edition& edition, bool is_of_earlier_run) const {
  if (!is_of_earlier_run && wanted.contains(edition)) {
    return true;
  }
  for (auto heir = unsettled.lower_bound({edition.endpoint});
       heir != unsettled.end() && heir->endpoint == edition.endpoint; ++heir) {
    if (heir->model == edition.model) {
      return true;
    }
  }
  return false;
}

model_edition shown_edition(model_edition edition) {
  edition.model = config::shown_model(edition.model);
  return edition;
}

} // namespace troupe::cluster
