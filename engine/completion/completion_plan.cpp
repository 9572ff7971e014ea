#include "engine/completion/completion_plan.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include <fmt/core.h>

#include "engine/completion/reply_grammar.hpp"
#include "engine/text/incremental_decoder.hpp"
#include "engine/text/unicode.hpp"
#include "engine/types/request_error.hpp"

namespace troupe::engine {
namespace {

/// A prompt up to this size is always tokenized, so that its refusal can give its exact length.
constexpr std::size_t always_counted_bytes = 1UL << 20U;

std::string field_of(const prompt_source& prompt) {
  return std::holds_alternative<chat_prompt>(prompt) ? "messages" : "prompt";
}

prompt_echo echo_of(const tokenizer& source, const prompt_source& prompt,
                    const sequence_request& sequence) {
  const auto* typed = std::get_if<text_prompt>(&prompt);
  prompt_echo echo;
  echo.text = typed != nullptr ? typed->text : source.decode(sequence.prompt, special_tokens::keep);
  if (!sequence.score_prompt) {
    return echo;
  }
  incremental_decoder decoder(source, special_tokens::keep);
  const std::size_t length = unicode::count_characters(echo.text);
  std::size_t offset = 0;
  for (const token_id token : sequence.prompt) {
    echo.offsets.push_back(std::min(offset, length));
    const bool added_in_front =
        offset == 0 && source.is_special(token) && !echo.text.starts_with(source.bytes(token));
    if (!added_in_front) {
      offset += unicode::count_characters(decoder.push(token));
    }
  }
  return echo;
}

thought_state thought_after(const tokenizer& source, std::span<const token_id> prompt) {
  constexpr std::size_t tokens_in_a_mark = 12;
  std::string end =
      source.decode(prompt.last(std::min(prompt.size(), tokens_in_a_mark)), special_tokens::keep);
  end.erase(end.find_last_not_of(" \n") + 1);
  if (end.ends_with(marks::open_thought)) {
    return thought_state::begun;
  }
  return end.ends_with(marks::close_thought) ? thought_state::ruled_out : thought_state::possible;
}

void check_logprob_entries(const completion_plan& plan, std::uint32_t alternatives) {
  std::uint64_t tokens = 0;
  for (const planned_prompt& prompt : plan.prompts) {
    tokens += prompt.sequence.max_tokens + (prompt.echo ? prompt.sequence.prompt.size() : 0);
  }
  const std::uint64_t entries = tokens * plan.choices_per_prompt * (alternatives + 1);
  if (entries > max_logprob_entries) {
    throw request_error(request_fault::invalid, "logprobs",
                        fmt::format("The reply could hold {} log probabilities, over the limit of "
                                    "{}; lower max_tokens, n or the number of alternatives.",
                                    entries, max_logprob_entries));
  }
}

/// Each choice takes them to its worker.
void check_picture_bytes(const sequence_request& sequence, std::uint32_t choices) {
  if (const std::size_t bytes = sequence.picture_rows.size() * choices;
      bytes > max_prepared_bytes) {
    throw request_error(request_fault::invalid, "n",
                        fmt::format("The pictures take {} bytes for {} choices, and the limit is "
                                    "{}; ask for fewer choices.",
                                    bytes, choices, max_prepared_bytes));
  }
}

} // namespace

completion_planner::completion_planner(text_model model, std::uint32_t max_context,
                                       std::optional<tile_recipe> tiles)
    : model_(std::move(model)), max_context_(max_context), tiles_(tiles) {
  if (tiles_) {
    const std::optional<token_id> token = model_.tokenizer().find(image_token);
    if (!token) {
      throw model_error(
          fmt::format("tokenizer.json has no token {}, which pictures need", image_token));
    }
    placeholder_ = *token;
  }
  for (std::uint32_t token = 0; token < model_.tokenizer().size(); ++token) {
    longest_token_bytes_ = std::max(longest_token_bytes_,
                                    model_.tokenizer().bytes(static_cast<token_id>(token)).size());
  }
}

completion_plan completion_planner::plan(const completion_request& request,
                                         const plan_conditions& conditions) const {
  const sequence_request shared{.sampling = sampling(request.sampling, conditions.random_seed),
                                .end_tokens = end_tokens(request),
                                .top_logprobs = request.top_logprobs,
                                .score_prompt = request.echo && request.top_logprobs.has_value(),
                                .priority = request.priority,
                                .cache_scope = request.cache_scope};
  completion_plan result{
      .choices_per_prompt = request.choices_per_prompt,
      .stop_strings = request.stop_strings,
      .specials = request.skip_special_tokens ? special_tokens::skip : special_tokens::keep};
  for (const prompt_source& prompt : request.prompts) {
    const auto* chat = std::get_if<chat_prompt>(&prompt);
    planned_prompt planned{.sequence = shared,
                           .continues_text = chat == nullptr || chat->continue_final_message};
    sequence_request& sequence = planned.sequence;
    encoded_prompt encoded = prompt_tokens(prompt);
    sequence.prompt = std::move(encoded.tokens);
    sequence.max_tokens = max_tokens(request, prompt, sequence.prompt.size(), conditions);
    // Only plain prompts come several at a time, and those have no markup.
    sequence.grammar = result.prompts.empty() ? "" : result.prompts.front().sequence.grammar;
    shape_reply(request, chat != nullptr, planned);
    if (request.echo) {
      planned.echo = echo_of(model_.tokenizer(), prompt, sequence);
    }
    // Last, since picture tokens cannot be turned back into text.
    if (chat != nullptr && !chat->pictures.empty()) {
      attach_pictures(sequence, placeholder_, encoded.is_row, chat->pictures);
      check_picture_bytes(sequence, request.choices_per_prompt);
    }
    result.prompts.push_back(std::move(planned));
  }
  if (request.top_logprobs) {
    check_logprob_entries(result, *request.top_logprobs);
  }
  return result;
}

void completion_planner::shape_reply(const completion_request& request, bool is_chat,
                                     planned_prompt& planned) const {
  sequence_request& sequence = planned.sequence;
  reply_markup& markup = planned.markup;
  if (is_chat && model_.habits().reasons && !planned.continues_text) {
    markup.thought = thought_after(model_.tokenizer(), sequence.prompt);
  }
  markup.format = model_.habits().calls;
  markup.allows_several_calls = request.tools.allows_several;
  for (const callable_tool& tool : request.tools.callable) {
    markup.tools.push_back(tool.name);
  }
  if (sequence.grammar.empty()) {
    sequence.grammar = reply_grammar(request, markup);
  }
  const bool has_markup = markup.thought != thought_state::ruled_out || !markup.tools.empty();
  if (request.skip_special_tokens && (has_markup || !sequence.grammar.empty())) {
    planned.spelled_specials = model_.mark_tokens();
  }
  // Nothing else can follow the end of a grammar.
  if (!sequence.grammar.empty() && request.ignore_end_tokens) {
    std::ranges::copy(model_.end_tokens(), std::back_inserter(sequence.end_tokens));
  }
}

std::vector<token_id> completion_planner::tokenize(const prompt_source& prompt) const {
  return encode(prompt, std::numeric_limits<std::size_t>::max()).tokens;
}

std::string completion_planner::detokenize(std::span<const token_id> tokens) const {
  for (const token_id token : tokens) {
    // The tokenizer may know ids that the model has no row for.
    if (token < 0 || std::cmp_greater_equal(token, model_.tokenizer().size())) {
      check_token(token, "tokens");
    }
  }
  return model_.tokenizer().decode(tokens, special_tokens::keep);
}

worded_pictures completion_planner::render(const chat_prompt& chat) const {
  const content_form parts =
      chat.pictures.empty() ? content_form::parts : content_form::parts_with_images;
  std::string text = model_.render_chat({.messages = chat.messages,
                                         .tools = chat.tools,
                                         .variables = chat.variables,
                                         .add_generation_prompt = chat.add_generation_prompt,
                                         .continue_final_message = chat.continue_final_message,
                                         .calls = model_.habits().calls,
                                         .contents = tiles_ ? parts : content_form::as_given});
  return chat.pictures.empty() ? worded_pictures{std::move(text)}
                               : word_pictures(text, chat.pictures);
}

completion_planner::encoded_prompt completion_planner::encode(const prompt_source& prompt,
                                                              std::size_t max_text_bytes) const {
  if (const auto* tokens = std::get_if<token_prompt>(&prompt)) {
    return {*tokens};
  }
  try {
    const auto* chat = std::get_if<chat_prompt>(&prompt);
    worded_pictures worded = chat != nullptr ? render(*chat) : worded_pictures{};
    const text_prompt rendered{std::move(worded.text), chat != nullptr && chat->add_special_tokens};
    const text_prompt& source = chat != nullptr ? rendered : std::get<text_prompt>(prompt);
    if (source.text.size() > max_text_bytes) {
      throw request_error(
          request_fault::context_exceeded, field_of(prompt),
          fmt::format("This model's maximum context length is {} tokens, but the prompt has {} "
                      "bytes, which is at least {} tokens; shorten it.",
                      max_context_, source.text.size(),
                      (source.text.size() + longest_token_bytes_ - 1) / longest_token_bytes_));
    }
    return {model_.tokenizer().encode(
                source.text, source.add_special_tokens ? framing::special_tokens : framing::none),
            std::move(worded.is_row)};
  } catch (const text_error& error) {
    throw request_error(request_fault::invalid, field_of(prompt), error.what());
  }
}

completion_planner::encoded_prompt completion_planner::prompt_tokens(
    const prompt_source& prompt) const {
  encoded_prompt encoded =
      encode(prompt, std::max(always_counted_bytes, max_context_ * longest_token_bytes_));
  std::vector<token_id>& tokens = encoded.tokens;
  const std::string field = field_of(prompt);
  if (tokens.empty()) {
    const std::optional<token_id> start = model_.start_token();
    if (!start) {
      throw request_error(request_fault::invalid, field,
                          "The prompt is empty, and this model has no start token to begin from; "
                          "give it some text.");
    }
    tokens.push_back(*start);
  }
  for (const token_id token : tokens) {
    check_token(token, field);
  }
  return encoded;
}

// Clients and frameworks recognize these refusals by the words "maximum context length".
std::uint32_t completion_planner::max_tokens(const completion_request& request,
                                             const prompt_source& prompt, std::size_t prompt_size,
                                             const plan_conditions& conditions) const {
  const std::uint32_t context = max_context(conditions.pool_tokens);
  const std::size_t least_output = request.max_tokens == 0U ? 0 : 1;
  if (prompt_size + least_output > context) {
    throw request_error(
        request_fault::context_exceeded, field_of(prompt),
        fmt::format("This model's maximum context length is {} tokens, for prompt "
                    "and answer together, but the prompt has {} tokens; shorten it.",
                    context, prompt_size));
  }
  const auto room = static_cast<std::uint32_t>(context - prompt_size);
  if (request.max_tokens) {
    if (*request.max_tokens > room) {
      throw request_error(
          request_fault::context_exceeded, "max_tokens",
          fmt::format("This model's maximum context length is {} tokens, but the prompt has {} "
                      "tokens and max_tokens is {}, which makes {}; lower max_tokens to {}, or "
                      "leave it out.",
                      context, prompt_size, *request.max_tokens, prompt_size + *request.max_tokens,
                      room));
    }
    return *request.max_tokens;
  }
  return std::min(
      room, model_.defaults().max_tokens.value_or(request.fallback_max_tokens.value_or(room)));
}

sampling_params completion_planner::sampling(const sampling_wishes& wishes,
                                             std::uint64_t random_seed) const {
  for (const token_bias& entry : wishes.logit_bias) {
    check_token(entry.token, "logit_bias");
  }
  sampling_params params = model_.defaults().sampling;
  params.logit_bias = wishes.logit_bias;
  params.repetition_penalty = wishes.repetition_penalty.value_or(params.repetition_penalty);
  params.presence_penalty = wishes.presence_penalty.value_or(params.presence_penalty);
  params.frequency_penalty = wishes.frequency_penalty.value_or(params.frequency_penalty);
  params.temperature = wishes.temperature.value_or(params.temperature);
  params.top_p = wishes.top_p.value_or(params.top_p);
  params.min_p = wishes.min_p.value_or(params.min_p);
  params.seed = wishes.seed.value_or(random_seed);
  if (wishes.top_k) {
    params.top_k = wishes.top_k == 0U ? std::nullopt : wishes.top_k;
  }
  // A nucleus always holds the likeliest token.
  if (params.top_p == 0) {
    params.top_p = 1;
    params.top_k = 1;
  }
  return params;
}

std::vector<token_id> completion_planner::end_tokens(const completion_request& request) const {
  std::vector<token_id> tokens;
  if (!request.ignore_end_tokens) {
    tokens = model_.end_tokens();
  }
  for (const token_id token : request.stop_tokens) {
    check_token(token, "stop_token_ids");
    tokens.push_back(token);
  }
  return tokens;
}

void completion_planner::check_token(token_id token, std::string_view field) const {
  if (token < 0 || std::cmp_greater_equal(token, model_.vocabulary_size())) {
    throw request_error(
        request_fault::invalid, std::string(field),
        fmt::format("'{}' holds the token id {}, but this model's vocabulary has {} "
                    "tokens, with ids from 0 to {}.",
                    field, token, model_.vocabulary_size(), model_.vocabulary_size() - 1));
  }
}

} // namespace troupe::engine
