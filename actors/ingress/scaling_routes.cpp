#include "actors/ingress/admin_routes.hpp"
#include "transport/admin/scaling.hpp"

namespace troupe::actors {
namespace {

const cluster::scaling_report& require_report(const admin_call& call) {
  const cluster::scaling_report* report = call.view->scaling();
  if (report == nullptr) {
    throw cluster::admin_error(cluster::admin_fault::not_applied,
                               "Only a leader scales, and none has reported; try again shortly.");
  }
  return *report;
}

void list_scaling(const admin_context& /*context*/, admin_call& call) {
  call.client.send(
      transport::http::json_response(transport::admin::encode_scaling(require_report(call))));
}

void show_machines(const admin_context& /*context*/, admin_call& call) {
  call.client.send(transport::http::json_response(
      transport::admin::encode_machines(require_report(call).machines)));
}

} // namespace

std::vector<admin_route> scaling_routes() {
  return {{"GET", "/scaling", cluster::admin_role::read, list_scaling},
          {"GET", "/machines", cluster::admin_role::read, show_machines}};
}

} // namespace troupe::actors
