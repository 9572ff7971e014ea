#include "actors/ingress/routes.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "actors/ingress/jobs/job_routes.hpp"
#include "actors/ingress/llm_routes.hpp"
#include "transport/anthropic/messages.hpp"
#include "transport/json/json_text.hpp"
#include "transport/mlflow/scoring_reply.hpp"
#include "transport/open_inference/errors.hpp"
#include "transport/openai/chat_completions.hpp"
#include "transport/openai/models.hpp"
#include "transport/openai/text_completions.hpp"
#include "transport/responses/responses.hpp"
#include "transport/text_tasks/rerank.hpp"

namespace troupe::actors {
namespace {

namespace openai = transport::openai;
using transport::http::json_response;

engine::request_error unavailable(const std::string& message) {
  return {engine::request_fault::unavailable, "", message};
}

template <transport::completion_decoder Decode>
void complete(const route_context& context, call& incoming) {
  start_completion(context, incoming, Decode(std::move(incoming.request.body)));
}

template <transport::completion_decoder Decode, transport::openai_route Route>
void pass_or_complete(const route_context& context, call& incoming) {
  if (!pass_if_outside(context, incoming, Route)) {
    complete<Decode>(context, incoming);
  }
}

void recall_response(const route_context& /*context*/, call& incoming) {
  throw transport::http::protocol_error(
      transport::http::status::not_found,
      fmt::format("There is no response '{}': {}.", transport::json::excerpt(incoming.name),
                  transport::responses::nothing_is_stored));
}

openai::model_card card_of(const route_context& context, const served_endpoint& endpoint) {
  openai::model_card card{endpoint.view.name, endpoint.opened_at};
  if (std::holds_alternative<engine::completion_planner>(endpoint.reader)) {
    card.max_context = context_of(context, endpoint);
  } else if (const auto* encoder = std::get_if<engine::encoder_model>(&endpoint.reader)) {
    card.max_context = encoder->max_tokens();
  }
  return card;
}

// Clients pick a model from this list as soon as it answers, so it must not answer with a part.
void list_models(const route_context& context, call& incoming) {
  if (context.directory.phase() == ingress_phase::starting) {
    throw unavailable("The server is still starting; try again once /ready answers 200.");
  }
  std::vector<openai::model_card> cards;
  for (const auto& endpoint : context.directory.endpoints(incoming.scope)) {
    cards.push_back(card_of(context, *endpoint));
  }
  incoming.client.send(json_response(openai::encode_model_list(cards)));
}

void show_model(const route_context& context, call& incoming) {
  const openai::model_card card =
      card_of(context, *context.directory.find(incoming.name, incoming.scope));
  incoming.client.send(json_response(openai::encode_model(card)));
}

void health(const route_context& /*context*/, call& incoming) {
  incoming.client.send(json_response(R"({"status":"ok"})"));
}

void node_ready(const route_context& context, call& incoming) {
  if (const std::optional<std::string_view> why = context.directory.why_not_ready()) {
    throw unavailable(std::string(*why));
  }
  incoming.client.send(json_response(R"({"status":"ready"})"));
}

// Anyone may ask, so the answer for an unknown name does not list the known ones.
void endpoint_ready(const route_context& context, call& incoming) {
  refuse_while_draining(context.directory);
  std::shared_ptr<const served_endpoint> endpoint;
  try {
    endpoint = context.directory.find(incoming.name);
  } catch (const engine::request_error& error) {
    throw engine::request_error(
        error.fault(), "",
        fmt::format("No endpoint '{}' is being served.", transport::json::excerpt(incoming.name)));
  }
  if (!context.directory.can_answer(*endpoint)) {
    throw unavailable(fmt::format("The endpoint '{}' has no ready replica.", endpoint->view.name));
  }
  incoming.client.send(json_response(R"({"status":"ready"})"));
}

using enum audience;
using transport::openai_route;
constexpr transport::error_wording as_anthropic = transport::anthropic::error_body;
constexpr transport::error_wording as_mlflow = transport::mlflow::error_body;
constexpr transport::error_wording as_open_inference = transport::open_inference::error_body;

constexpr route model_route(std::string_view path, std::string_view operation,
                            decltype(route::serve) serve,
                            transport::error_wording wording = nullptr) {
  return {
      .method = "POST", .path = path, .serve = serve, .wording = wording, .operation = operation};
}

constexpr route quick(route other) {
  other.is_quick = true;
  return other;
}

constexpr route binary(route other) {
  other.takes_bytes = true;
  return other;
}

/// The first that matches is taken.
constexpr auto routes = std::to_array<route>({
    model_route("/v1/chat/completions", "chat",
                pass_or_complete<openai::decode_chat_completion, openai_route::chat_completions>),
    model_route("/v1/completions", "text_completion",
                pass_or_complete<openai::decode_text_completion, openai_route::completions>),
    model_route("/v1/responses", "chat", complete<transport::responses::decode_request>),
    model_route("/v1/messages", "chat", complete<transport::anthropic::decode_request>,
                as_anthropic),
    model_route("/v1/embeddings", "embeddings", embed),
    model_route("/v1/rerank", "rerank", rerank, transport::text_tasks::rerank_error_body),
    quick(model_route("/invocations", "predict", invoke, as_mlflow)),
    quick(model_route("/serving-endpoints/*/invocations", "predict", invoke, as_mlflow)),
    quick(binary(model_route("/v2/models/*/infer", "predict", infer, as_open_inference))),
    {"POST", "/v1/messages/count_tokens", count_tokens, key_holders, as_anthropic},
    {"GET", "/v1/responses/*", recall_response},
    {"POST", "/tokenize", tokenize},
    {"POST", "/detokenize", detokenize},
    {"GET", "/v1/models", list_models},
    {"GET", "/v1/models/*", show_model},
    {"GET", "/v2", describe_server, key_holders, as_open_inference},
    {"GET", "/v2/health/live", tell_liveness, anyone, as_open_inference},
    {"GET", "/v2/health/ready", tell_readiness, anyone, as_open_inference},
    {"GET", "/v2/models/*/ready", tell_model_readiness, anyone, as_open_inference},
    {"GET", "/v2/models/*", describe_model, key_holders, as_open_inference},
    {"GET", "/ping", ping, anyone, as_mlflow},
    {"GET", "/health", health, anyone},
    {"GET", "/ready", node_ready, anyone},
    {"GET", "/ready/*", endpoint_ready, anyone},
});

/// What stands for the pattern's `*`, or nothing if it has none. Absent: it does not match.
std::optional<std::string_view> match(std::string_view pattern, std::string_view path) {
  const std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) {
    return pattern == path ? std::optional(std::string_view()) : std::nullopt;
  }
  const std::string_view end = pattern.substr(star + 1);
  if (path.size() < pattern.size() || !path.starts_with(pattern.substr(0, star)) ||
      !path.ends_with(end)) {
    return std::nullopt;
  }
  return path.substr(star, path.size() - star - end.size());
}

} // namespace

std::string without_spare_slashes(std::string_view path) {
  std::string tidy;
  for (const char byte : path) {
    if (byte != '/' || !tidy.ends_with('/')) {
      tidy += byte;
    }
  }
  if (tidy.ends_with('/')) {
    tidy.pop_back();
  }
  return tidy;
}

route_match find_route(std::string_view path) {
  for (const route& candidate : routes) {
    if (const std::optional<std::string_view> name = match(candidate.path, path)) {
      return {&candidate, std::string(*name)};
    }
  }
  std::string known;
  for (const route& candidate : routes) {
    known += fmt::format("{}{}", known.empty() ? "" : ", ", candidate.path);
  }
  throw transport::http::protocol_error(
      transport::http::status::not_found,
      fmt::format(
          "There is nothing at '{}'; the routes are {}, /metrics, /ui, and those below /admin/v1.",
          transport::json::excerpt(path), known));
}

const route& operators_chat() {
  static const route chat = [] {
    route usual = *find_route("/v1/chat/completions").target;
    usual.path = "/admin/v1/chat";
    usual.allowed = anyone;
    return usual;
  }();
  return chat;
}

transport::error_wording wording_for(std::string_view path) {
  if (path.starts_with("/v1/messages")) {
    return as_anthropic;
  }
  if (path.starts_with("/v2/")) {
    return as_open_inference;
  }
  return path.starts_with("/serving-endpoints/") ? as_mlflow : nullptr;
}

void refuse_while_draining(const endpoint_directory& directory) {
  if (directory.phase() == ingress_phase::draining) {
    throw unavailable(shutting_down);
  }
}

} // namespace troupe::actors
