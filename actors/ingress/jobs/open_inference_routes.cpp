#include <utility>

#include <fmt/core.h>

#include "actors/ingress/jobs/job_routes.hpp"
#include "actors/ingress/jobs/job_start.hpp"
#include "transport/json/json_text.hpp"
#include "transport/open_inference/inference.hpp"
#include "transport/open_inference/metadata.hpp"

namespace troupe::actors {
namespace {

namespace open_inference = transport::open_inference;
using config::outside_protocol;

/// An endpoint serves one model at a time, which is its version 1.
std::string without_version(const std::string& name) {
  constexpr std::string_view marker = "/versions/";
  const std::size_t start = name.rfind(marker);
  if (start == std::string::npos) {
    return name;
  }
  if (const std::string version = name.substr(start + marker.size()); version != "1") {
    throw engine::request_error(
        engine::request_fault::unknown_model, "",
        fmt::format("There is no version '{}'; each endpoint has only the version 1.",
                    transport::json::excerpt(version)));
  }
  return name.substr(0, start);
}

} // namespace

void infer(const route_context& context, call& incoming) {
  const std::shared_ptr<const served_endpoint> endpoint =
      context.directory.find(without_version(incoming.name), incoming.scope);
  const std::string& name = endpoint->view.name;
  if (endpoint->passes_on(outside_protocol::open_inference)) {
    start_passed(context, incoming, *endpoint,
                 transport::pass_open_inference(incoming.request, name));
    return;
  }
  const engine::signature& signature = admit_tensors(incoming, *endpoint);
  const auto* images = std::get_if<engine::image_classifier>(&endpoint->reader);
  open_inference::decoded_inference decoded = open_inference::decode_inference(
      std::move(incoming.request.body),
      incoming.request.find_header(open_inference::json_length_header),
      images != nullptr ? images->signature(engine::element_type::bytes) : signature);
  start_typed(context, incoming, endpoint, std::move(decoded.request),
              [options = std::move(decoded.reply), name](const engine::prediction& answer) {
                return open_inference::encode_inference(answer, options, name);
              });
}

void describe_server(const route_context& /*context*/, call& incoming) {
  incoming.client.send(open_inference::server_metadata(TROUPE_VERSION));
}

void describe_model(const route_context& context, call& incoming) {
  const std::shared_ptr<const served_endpoint> endpoint =
      context.directory.find(without_version(incoming.name), incoming.scope);
  const endpoint_view& view = endpoint->view;
  if (const engine::signature* signature = endpoint->signature()) {
    incoming.client.send(
        open_inference::model_metadata(view.name, to_string(view.source.runtime), *signature));
  } else if (endpoint->passes_on(outside_protocol::open_inference)) {
    // It takes one of the engine's slots, so it counts against the tenant's limits.
    incoming.tab = {context.meter,
                    {incoming.id, incoming.client.request_id, incoming.tenant, false}};
    start_passed(context, incoming, *endpoint, transport::pass_open_inference_metadata(view.name));
  } else {
    throw endpoint->wrong_route(incoming.request.path);
  }
}

void tell_liveness(const route_context& /*context*/, call& incoming) {
  incoming.client.send(open_inference::liveness());
}

void tell_readiness(const route_context& context, call& incoming) {
  incoming.client.send(open_inference::readiness(!context.directory.why_not_ready()));
}

// Anyone may ask, so it does not say why not.
void tell_model_readiness(const route_context& context, call& incoming) {
  const std::string name = without_version(incoming.name);
  bool is_ready = false;
  try {
    is_ready = context.directory.can_answer(*context.directory.find(name));
  } catch (const engine::request_error& error) {
    if (error.fault() == engine::request_fault::unknown_model) {
      throw engine::request_error(
          error.fault(), "",
          fmt::format("No endpoint '{}' is being served.", transport::json::excerpt(name)));
    }
  }
  incoming.client.send(open_inference::model_readiness(name, is_ready));
}

} // namespace troupe::actors
