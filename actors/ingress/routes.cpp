#include "actors/ingress/routes.hpp"

#include <fmt/core.h>

#include <array>
#include <ctime>
#include <utility>

#include "config/sha256.hpp"
#include "transport/json/json_text.hpp"
#include "transport/openai/chat_completions.hpp"
#include "transport/openai/models.hpp"
#include "transport/openai/text_completions.hpp"
#include "transport/openai/tokenization.hpp"

namespace troupe::actors {
namespace {

namespace openai = transport::openai;
using transport::http::json_response;

engine::request_error unavailable(const std::string& message) {
  return {engine::request_fault::unavailable, "", message};
}

/// The endpoint that a request may have, if its tenant's limits let it in. Null: it asks for no
/// model work.
std::shared_ptr<const served_endpoint> admit(const route_context& context, call& incoming,
                                             const std::optional<std::string>& model,
                                             const engine::completion_request* request = nullptr) {
  std::shared_ptr<const served_endpoint> endpoint = context.directory.find(model, incoming.scope);
  incoming.tab.admit(endpoint->view.name, request, incoming.client);
  return endpoint;
}

/// Only the equality of sessions matters, so a long name need not be kept.
std::string session_of(const call& incoming, const engine::completion_request& request) {
  constexpr std::size_t longest_kept = 256;
  const std::string& name = incoming.session.empty() ? request.session : incoming.session;
  return name.size() > longest_kept ? config::sha256_hex(name) : name;
}

template <transport::completion_decoder Decode>
void complete(const route_context& context, call& incoming) {
  transport::decoded_completion decoded = Decode(std::move(incoming.body));
  // No tenant's name has a colon, so no client's salt leads into another's scope.
  decoded.request.cache_scope.insert(0, incoming.tenant + ":");
  const std::shared_ptr<const served_endpoint> endpoint =
      admit(context, incoming, decoded.model, &decoded.request);
  const std::string& name = endpoint->view.name;
  engine::completion_plan plan = endpoint->planner.plan(
      decoded.request, {.random_seed = incoming.random_seed,
                        .pool_tokens = context.directory.pool_tokens(endpoint->view)});
  auto encoder = decoded.make_encoder(
      {.id = to_text(incoming.id), .model = name, .created = std::time(nullptr)});
  cluster::request_claim claim = incoming.tab.claim(plan, session_of(incoming, decoded.request));
  context.start({.id = incoming.id,
                 .endpoint = name,
                 .model = endpoint->view.model,
                 .revision = endpoint->view.revision,
                 .progress = std::make_unique<engine::completion_progress>(
                     endpoint->planner.model().tokenizer(), std::move(plan)),
                 .client = {incoming.client, std::move(encoder), decoded.stream},
                 .claim = std::move(claim),
                 .tab = incoming.tab});
}

std::uint32_t context_of(const route_context& context, const served_endpoint& endpoint) {
  return endpoint.planner.max_context(context.directory.pool_tokens(endpoint.view));
}

void tokenize(const route_context& context, call& incoming) {
  const openai::tokenize_request request = openai::decode_tokenize(std::move(incoming.body));
  const std::shared_ptr<const served_endpoint> endpoint = admit(context, incoming, request.model);
  const std::vector<engine::token_id> tokens = endpoint->planner.tokenize(request.prompt);
  std::optional<std::vector<std::string_view>> spellings;
  if (request.with_spellings) {
    spellings.emplace();
    for (const engine::token_id token : tokens) {
      spellings->push_back(endpoint->planner.model().tokenizer().spelling(token));
    }
  }
  incoming.tab.complete(nullptr);
  incoming.client.send(
      json_response(openai::encode_tokenized(tokens, spellings, context_of(context, *endpoint))));
}

void detokenize(const route_context& context, call& incoming) {
  const openai::detokenize_request request = openai::decode_detokenize(std::move(incoming.body));
  const std::string text =
      admit(context, incoming, request.model)->planner.detokenize(request.tokens);
  incoming.tab.complete(nullptr);
  incoming.client.send(json_response(openai::encode_detokenized(text)));
}

openai::model_card card_of(const route_context& context, const served_endpoint& endpoint) {
  return {endpoint.view.name, endpoint.opened_at, context_of(context, endpoint)};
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
  refuse_while_draining(context.directory);
  if (context.directory.phase() == ingress_phase::starting) {
    throw unavailable("The server is still starting.");
  }
  const std::shared_ptr<const cluster::cluster_view> view = context.directory.view();
  if (view->find_node(view->self)->state == cluster::node_state::draining) {
    throw unavailable("This node is draining.");
  }
  if (view->is_cut_off()) {
    throw unavailable("This node is cut off from all replicas.");
  }
  incoming.client.send(json_response(R"({"status":"ready"})"));
}

// Anyone may ask, so the answer for an unknown name does not list the known ones.
void endpoint_ready(const route_context& context, call& incoming) {
  refuse_while_draining(context.directory);
  endpoint_view endpoint;
  try {
    endpoint = context.directory.find(incoming.name)->view;
  } catch (const engine::request_error& error) {
    throw engine::request_error(
        error.fault(), "",
        fmt::format("No endpoint '{}' is being served.", transport::json::excerpt(incoming.name)));
  }
  if (!context.directory.has_ready_replica(endpoint.name, endpoint.model)) {
    throw unavailable(fmt::format("The endpoint '{}' has no ready replica.", endpoint.name));
  }
  incoming.client.send(json_response(R"({"status":"ready"})"));
}

constexpr auto routes = std::to_array<route>({
    {"POST", "/v1/chat/completions", audience::key_holders,
     complete<openai::decode_chat_completion>, true},
    {"POST", "/v1/completions", audience::key_holders, complete<openai::decode_text_completion>,
     true},
    {"POST", "/tokenize", audience::key_holders, tokenize},
    {"POST", "/detokenize", audience::key_holders, detokenize},
    {"GET", "/v1/models", audience::key_holders, list_models},
    {"GET", "/v1/models/*", audience::key_holders, show_model},
    {"GET", "/health", audience::anyone, health},
    {"GET", "/ready", audience::anyone, node_ready},
    {"GET", "/ready/*", audience::anyone, endpoint_ready},
});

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
  const std::string tidy = without_spare_slashes(path);
  std::string known;
  for (const route& candidate : routes) {
    const std::string_view stem = candidate.path.substr(0, candidate.path.find('*'));
    const bool takes_name = stem != candidate.path;
    if (takes_name ? tidy.starts_with(stem) : tidy == stem) {
      return {&candidate, tidy.substr(stem.size())};
    }
  }
  for (const route& candidate : routes) {
    known += fmt::format("{}{}", known.empty() ? "" : ", ", candidate.path);
  }
  throw transport::http::protocol_error(
      transport::http::status::not_found,
      fmt::format(
          "There is nothing at '{}'; the routes are {}, /metrics, and those below /admin/v1.",
          transport::json::excerpt(path), known));
}

void refuse_while_draining(const endpoint_directory& directory) {
  if (directory.phase() == ingress_phase::draining) {
    throw unavailable("The server is shutting down, and takes no new requests.");
  }
}

std::string to_text(cluster::request_id id) {
  return fmt::format("{:016x}", static_cast<std::uint64_t>(id));
}

} // namespace troupe::actors
