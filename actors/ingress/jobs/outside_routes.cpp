#include "actors/ingress/jobs/job_routes.hpp"
#include "actors/ingress/jobs/job_start.hpp"
#include "transport/json/json_field.hpp"

namespace troupe::actors {
namespace {

std::optional<std::string> model_named_in(const std::string& body) {
  const transport::json::document whole(body);
  const std::optional<transport::json::field> model = whole.root().find("model");
  if (!model || model->text().empty()) {
    return std::nullopt;
  }
  return std::string(model->text());
}

} // namespace

bool pass_if_outside(const route_context& context, call& incoming, transport::openai_route route) {
  // Finding the model takes one more pass over the body, which most clusters can do without.
  if (!context.directory.has_outside_engine()) {
    return false;
  }
  const std::string& body = incoming.request.body;
  const std::shared_ptr<const served_endpoint> endpoint =
      context.directory.find(model_named_in(body), incoming.scope);
  if (!endpoint->passes_on(config::outside_protocol::openai)) {
    return false;
  }
  start_passed(
      context, incoming, *endpoint,
      transport::pass_openai(route, body, endpoint->view.name,
                             endpoint->view.source.runtime == config::runtime_kind::llama_cpp));
  return true;
}

} // namespace troupe::actors
