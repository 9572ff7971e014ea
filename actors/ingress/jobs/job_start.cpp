#include "actors/ingress/jobs/job_start.hpp"

#include <limits>
#include <utility>

#include <fmt/core.h>

#include "actors/ingress/jobs/job_exchange.hpp"
#include "actors/ingress/stages/picture_desk.hpp"

namespace troupe::actors {
namespace {

constexpr std::size_t usual_bytes_per_token = 4;

void start_job(const route_context& context, call& incoming, const served_endpoint& endpoint,
               engine::opaque_job job, std::uint32_t max_output,
               std::unique_ptr<transport::job_encoder> encoder) {
  // Guards can be given to an endpoint that runs already, and none may seem to work and do nothing.
  if (!context.directory.guards_of(endpoint.view.name).empty()) {
    throw engine::request_error(
        engine::request_fault::unreachable, "",
        fmt::format(
            "The endpoint '{}' has guards, which only an LLM on the runtime troupe can have.",
            endpoint.view.name));
  }
  cluster::request_claim claim = incoming.tab.claim_job(
      {.prompts = {{job.size, max_output}}, .can_end_early = max_output > 0}, incoming.session());
  engine::sequence_request request;
  request.max_tokens = max_output;
  request.cache_scope = incoming.tenant;
  request.job = std::move(job);
  context.intake.add(
      {.id = incoming.id,
       .endpoint = endpoint.view.name,
       .model = endpoint.view.key(),
       .revision = endpoint.view.revision,
       .claim = std::move(claim),
       .work = std::make_unique<job_exchange>(std::move(request), std::move(encoder),
                                              incoming.client, incoming.tab, context.large_replies),
       .can_switch = incoming.can_switch(),
       .scribe = incoming.client.scribe});
}

} // namespace

void admit_job(call& incoming, const served_endpoint& endpoint, std::uint64_t size) {
  incoming.tab.admit_job(endpoint.view.name, {.prompts = {{size, 0}}}, incoming.client);
}

void admit_text(call& incoming, const served_endpoint& endpoint, std::size_t text_bytes) {
  admit_job(incoming, endpoint, 1 + (text_bytes / usual_bytes_per_token));
}

const engine::signature& admit_tensors(call& incoming, const served_endpoint& endpoint) {
  const engine::signature* signature = endpoint.signature();
  if (signature == nullptr) {
    throw endpoint.wrong_route(incoming.request.path);
  }
  if (std::holds_alternative<engine::encoder_model>(endpoint.reader)) {
    admit_text(incoming, endpoint, incoming.request.body.size());
  } else {
    // Its bytes say little about its rows, which are charged once they have been read.
    admit_job(incoming, endpoint, 1);
  }
  return *signature;
}

void start_prediction(const route_context& context, call& incoming, const served_endpoint& endpoint,
                      engine::opaque_job job, transport::prediction_writer write) {
  start_job(
      context, incoming, endpoint, std::move(job), 0,
      std::make_unique<transport::prediction_encoder>(std::move(write), incoming.client.wording));
}

void start_typed(const route_context& context, call& incoming,
                 const std::shared_ptr<const served_endpoint>& endpoint,
                 engine::prediction_request typed, transport::prediction_writer write) {
  if (const auto* classifier = std::get_if<engine::image_classifier>(&endpoint->reader)) {
    auto classify = [endpoint, classifier, write = std::move(write)](
                        const route_context& later, call& resumed, const auto& pictures) {
      start_prediction(later, resumed, *endpoint,
                       transport::prediction_job(engine::image_classifier::input_of(pictures)),
                       [endpoint, classifier, write](const engine::prediction& logits) {
                         return write(classifier->name_classes(logits));
                       });
    };
    context.pictures.prepare(context, incoming,
                             {endpoint, classifier->pictures_in(std::move(typed)), incoming.tenant,
                              std::move(classify)});
    return;
  }
  if (const auto* encoder = std::get_if<engine::encoder_model>(&endpoint->reader)) {
    typed = encoder->encode(typed).request;
  }
  start_prediction(context, incoming, *endpoint, transport::prediction_job(typed),
                   std::move(write));
}

void start_passed(const route_context& context, call& incoming, const served_endpoint& endpoint,
                  transport::passed_request passed) {
  const std::uint32_t max_output =
      passed.generates ? passed.max_tokens.value_or(std::numeric_limits<std::uint32_t>::max()) : 0;
  incoming.tab.admit_job(endpoint.view.name, {.prompts = {{passed.job.size, max_output}}},
                         incoming.client);
  start_job(context, incoming, endpoint, std::move(passed.job), max_output,
            std::move(passed.encoder));
}

} // namespace troupe::actors
