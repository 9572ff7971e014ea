#include "actors/ingress/admin_routes.hpp"
#include "cluster/sharding/plan_summary.hpp"
#include "transport/admin/shard_listing.hpp"

namespace troupe::actors {
namespace {

void list_shards(const admin_context& context, admin_call& call) {
  std::vector<cluster::shard_summary> summaries;
  for (const auto& [domain, plan] : context.shards->read()) {
    summaries.push_back(cluster::summarize(*plan));
  }
  call.client.send(transport::http::json_response(transport::admin::encode_shard_list(summaries)));
}

} // namespace

std::vector<admin_route> shard_routes() {
  return {{"GET", "/shards", cluster::admin_role::read, list_shards}};
}

} // namespace troupe::actors
