#include "actors/ingress/llm_routes.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include "actors/ingress/completion_exchange.hpp"
#include "actors/ingress/stages/guarded_completion.hpp"
#include "actors/ingress/stages/picture_desk.hpp"
#include "engine/guard/guard_texts.hpp"
#include "transport/anthropic/messages.hpp"
#include "transport/openai/tokenization.hpp"

namespace troupe::actors {
namespace {

namespace openai = transport::openai;
using transport::http::json_response;

/// The LLM that a request may have, if its tenant's limits let it in. Null: it asks for no model
/// work.
std::shared_ptr<const served_endpoint> admit(const route_context& context, call& incoming,
                                             const std::optional<std::string>& model,
                                             const engine::completion_request* request = nullptr) {
  std::shared_ptr<const served_endpoint> endpoint = context.directory.find(model, incoming.scope);
  if (!std::holds_alternative<engine::completion_planner>(endpoint->reader)) {
    throw endpoint->wrong_route(incoming.request.path);
  }
  incoming.tab.admit(endpoint->view.name, request, incoming.client);
  return endpoint;
}

const engine::completion_planner& planner_of(const served_endpoint& llm) {
  return std::get<engine::completion_planner>(llm.reader);
}

/// Calls `then(context, incoming, prompt)` once the prompt's pictures are prepared: at once if it
/// has none.
template <class Sequel>
void with_pictures(const route_context& context, call& incoming,
                   std::shared_ptr<const served_endpoint> llm, engine::prompt_source prompt,
                   std::string cache_scope, Sequel then) {
  auto* chat = std::get_if<engine::chat_prompt>(&prompt);
  if (chat == nullptr || chat->pictures.empty()) {
    then(context, incoming, std::move(prompt));
    return;
  }
  picture_desk::order order{std::move(llm), std::move(chat->pictures), std::move(cache_scope)};
  order.then = [waiting = std::move(*chat), then = std::move(then)](
                   const route_context& later, call& resumed, auto prepared) mutable {
    waiting.pictures = std::move(prepared);
    then(later, resumed, std::move(waiting));
  };
  context.pictures.prepare(context, incoming, std::move(order));
}

bool has_guard_on(config::guard_side side, const std::vector<config::guard_settings>& guards) {
  return std::ranges::any_of(guards, [&](const auto& guard) { return guard.reads(side); });
}

void run_completion(const route_context& context, call& incoming, const served_endpoint& llm,
                    const transport::decoded_completion& decoded) {
  const std::string& name = llm.view.name;
  const engine::completion_planner& planner = planner_of(llm);
  engine::completion_plan plan =
      planner.plan(decoded.request, {.random_seed = incoming.random_seed,
                                     .pool_tokens = context.directory.pool_tokens(llm.view)});
  client_stream client(
      incoming.client,
      decoded.make_encoder({.id = to_text(incoming.id),
                            .model = name,
                            .created = std::time(nullptr),
                            .prompt_tokens = plan.prompts.front().sequence.prompt.size()}),
      decoded.stream);
  accepted_request request{
      .id = incoming.id,
      .endpoint = name,
      .model = llm.view.key(),
      .revision = llm.view.revision,
      .claim = incoming.tab.claim(plan, incoming.session(decoded.request.session)),
      .can_switch = incoming.can_switch(),
      .scribe = incoming.client.scribe};
  auto progress =
      std::make_unique<engine::completion_progress>(planner.model().tokenizer(), std::move(plan));

  std::vector<config::guard_settings> guards = context.directory.guards_of(name);
  if (guards.empty()) {
    request.work =
        std::make_unique<completion_exchange>(std::move(progress), std::move(client), incoming.tab);
    context.intake.add(std::move(request));
    return;
  }
  const bool checks_output = has_guard_on(config::guard_side::output, guards);
  if (checks_output && decoded.request.top_logprobs) {
    throw engine::request_error(engine::request_fault::invalid, "logprobs",
                                "This model's output is guarded, and log probabilities would show "
                                "tokens that its guard has not read; leave them out.");
  }
  std::vector<std::string> input;
  if (has_guard_on(config::guard_side::input, guards)) {
    input = engine::texts_to_guard(decoded.request, planner);
  }
  start_guarded(context, incoming,
                {std::move(request), std::move(progress), std::move(client), std::move(guards),
                 std::move(input), checks_output});
}

/// No tenant's name has a colon, so no client's salt leads into another's scope.
std::string cache_scope_of(const call& incoming, const std::string& salt = {}) {
  return incoming.tenant + ":" + salt;
}

} // namespace

void start_completion(const route_context& context, call& incoming,
                      transport::decoded_completion decoded) {
  engine::completion_request& request = decoded.request;
  const std::string scope = request.cache_scope = cache_scope_of(incoming, request.cache_scope);
  const std::shared_ptr<const served_endpoint> llm =
      admit(context, incoming, decoded.model, &request);
  // Only a chat has pictures, and that is its request's one prompt.
  engine::prompt_source first = std::move(request.prompts.front());
  with_pictures(context, incoming, llm, std::move(first), scope,
                [llm, decoded = std::move(decoded)](const route_context& later, call& resumed,
                                                    engine::prompt_source prompt) mutable {
                  decoded.request.prompts.front() = std::move(prompt);
                  run_completion(later, resumed, *llm, decoded);
                });
}

void count_tokens(const route_context& context, call& incoming) {
  auto request = transport::anthropic::decode_count(std::move(incoming.request.body));
  const std::shared_ptr<const served_endpoint> llm = admit(context, incoming, request.model);
  const auto answer = [llm](const route_context& /*later*/, call& resumed,
                            const engine::prompt_source& prompt) {
    const std::size_t tokens = planner_of(*llm).tokenize(prompt).size();
    resumed.tab.complete(nullptr);
    resumed.client.send(json_response(transport::anthropic::encode_count(tokens)));
  };
  with_pictures(context, incoming, llm, std::move(request.prompt), cache_scope_of(incoming),
                answer);
}

void tokenize(const route_context& context, call& incoming) {
  openai::tokenize_request request = openai::decode_tokenize(std::move(incoming.request.body));
  const std::shared_ptr<const served_endpoint> llm = admit(context, incoming, request.model);
  const auto answer = [llm, with_spellings = request.with_spellings](
                          const route_context& later, call& resumed,
                          const engine::prompt_source& prompt) {
    const std::vector<engine::token_id> tokens = planner_of(*llm).tokenize(prompt);
    std::optional<std::vector<std::string_view>> spellings;
    if (with_spellings) {
      spellings.emplace();
      for (const engine::token_id token : tokens) {
        spellings->push_back(planner_of(*llm).model().tokenizer().spelling(token));
      }
    }
    resumed.tab.complete(nullptr);
    resumed.client.send(
        json_response(openai::encode_tokenized(tokens, spellings, context_of(later, *llm))));
  };
  with_pictures(context, incoming, llm, std::move(request.prompt), cache_scope_of(incoming),
                answer);
}

void detokenize(const route_context& context, call& incoming) {
  const openai::detokenize_request request =
      openai::decode_detokenize(std::move(incoming.request.body));
  const std::string text =
      planner_of(*admit(context, incoming, request.model)).detokenize(request.tokens);
  incoming.tab.complete(nullptr);
  incoming.client.send(json_response(openai::encode_detokenized(text)));
}

std::uint32_t context_of(const route_context& context, const served_endpoint& llm) {
  return planner_of(llm).max_context(context.directory.pool_tokens(llm.view));
}

} // namespace troupe::actors
