#include "actors/ingress/admin_routes.hpp"

namespace troupe::actors {

std::vector<admin_route> shard_routes() {
  return {};
}

} // namespace troupe::actors
