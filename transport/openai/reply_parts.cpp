#include "transport/openai/reply_parts.hpp"

#include <fmt/core.h>

#include <iterator>

#include "transport/json/json_text.hpp"
#include "transport/openai/errors.hpp"

namespace troupe::transport::openai {

envelope_encoder::envelope_encoder(const reply_identity& identity, std::string_view id_prefix,
                                   std::string_view object)
    : head_(fmt::format(R"({{"id":"{}{}","object":"{}","created":{},"model":{},"choices":[)",
                        id_prefix, identity.id, object, identity.created,
                        json::quote(identity.model))) {}

std::string envelope_encoder::interrupt(const engine::request_error& error) const {
  return error_event(error);
}

http::response envelope_encoder::refuse(const engine::request_error& error) const {
  return error_response(error);
}

std::string envelope_encoder::event(std::string_view choice) const {
  return fmt::format("data: {}{}]}}\n\n", head_, choice);
}

std::string envelope_encoder::last_events(const std::optional<engine::token_usage>& usage) const {
  const std::string usage_event = usage ? fmt::format("data: {}\n\n", body("", *usage)) : "";
  return usage_event + "data: [DONE]\n\n";
}

std::string envelope_encoder::body(std::string choices, const engine::token_usage& usage) const {
  // In place, since with log probabilities it may be very large.
  choices.insert(0, head_);
  choices += fmt::format(R"(],"usage":{{"prompt_tokens":{},"completion_tokens":{},)"
                         R"("total_tokens":{},"prompt_tokens_details":{{"cached_tokens":{}}}}}}})",
                         usage.prompt_tokens, usage.completion_tokens,
                         usage.prompt_tokens + usage.completion_tokens, usage.cached_tokens);
  return choices;
}

std::string_view finish_reason(std::optional<engine::choice_end> end) {
  if (!end) {
    return "null";
  }
  if (*end == engine::choice_end::tool_calls) {
    return R"("tool_calls")";
  }
  if (*end == engine::choice_end::content_filter) {
    return R"("content_filter")";
  }
  return *end == engine::choice_end::length ? R"("length")" : R"("stop")";
}

void append_logprob(std::string& out, float logprob) {
  constexpr float impossible = -9999;
  // Written this way round, the comparison also catches NaN.
  fmt::format_to(std::back_inserter(out), "{}", logprob > impossible ? logprob : impossible);
}

std::string token_text(std::string_view bytes, std::string_view prefix) {
  if (json::is_utf8(bytes)) {
    return std::string(bytes);
  }
  std::string text(prefix);
  for (const unsigned char byte : bytes) {
    text += fmt::format("\\x{:02x}", byte);
  }
  return text;
}

} // namespace troupe::transport::openai
