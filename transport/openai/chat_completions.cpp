#include "transport/openai/chat_completions.hpp"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "transport/json/json_text.hpp"
#include "transport/openai/chat_messages.hpp"
#include "transport/openai/reply_parts.hpp"
#include "transport/openai/shared_fields.hpp"
#include "transport/openai/unbuilt_fields.hpp"

namespace troupe::transport::openai {
namespace {

/// Leaves the object open.
void append_token(std::string& out, std::string_view bytes, float logprob) {
  json::append_separator(out);
  out += R"({"token":)";
  json::append_quoted(out, token_text(bytes, ""));
  out += R"(,"logprob":)";
  append_logprob(out, logprob);
  out += R"(,"bytes":[)";
  for (const unsigned char byte : bytes) {
    json::append_separator(out);
    out += std::to_string(byte);
  }
  out += ']';
}

void append_tokens(std::string& out, const std::vector<engine::spelled_token>& tokens) {
  for (const engine::spelled_token& token : tokens) {
    append_token(out, token.bytes, token.logprob.value_or(0));
    out += R"(,"top_logprobs":[)";
    for (const auto& [bytes, logprob] : token.alternatives) {
      append_token(out, bytes, logprob);
      out += '}';
    }
    out += "]}";
  }
}

std::string logprobs_of(std::string_view tokens) {
  return fmt::format(R"({{"content":[{}],"refusal":null}})", tokens);
}

/// Leaves the object open.
std::string call_head(const reply_identity& identity, std::uint32_t choice,
                      const engine::call_delta& call) {
  return fmt::format(R"({{"id":"{}","type":"function","function":{{"name":{},"arguments":{}}})",
                     call_id(identity, choice, call.index), json::quote(call.name),
                     json::quote(call.arguments));
}

class stream_encoder final : public envelope_encoder {
public:
  stream_encoder(const reply_identity& identity, bool include_usage)
      : envelope_encoder(identity, "chatcmpl-", "chat.completion.chunk"),
        identity_(identity),
        include_usage_(include_usage) {}

  // The role and the finish reason get chunks of their own, as OpenAI sends them: some clients
  // ignore any text that comes with either.
  std::string add(const engine::choice_delta& delta) override {
    std::string events;
    if (delta.opens) {
      events += chunk(delta.choice, R"("role":"assistant","content":"")", "", std::nullopt);
    }
    if (!delta.reasoning.empty()) {
      events += chunk(delta.choice, R"("reasoning_content":)" + json::quote(delta.reasoning), "",
                      std::nullopt);
    }
    if (!delta.text.empty() || !delta.tokens.empty()) {
      std::string tokens;
      append_tokens(tokens, delta.tokens);
      events +=
          chunk(delta.choice, R"("content":)" + json::quote(delta.text), tokens, std::nullopt);
    }
    for (const engine::call_delta& call : delta.calls) {
      const std::string head = call.name.empty() ? fmt::format(R"({{"function":{{"arguments":{}}})",
                                                               json::quote(call.arguments))
                                                 : call_head(identity_, delta.choice, call);
      events +=
          chunk(delta.choice, fmt::format(R"("tool_calls":[{},"index":{}}}])", head, call.index),
                "", std::nullopt);
    }
    if (delta.end) {
      events += chunk(delta.choice, "", "", delta.end);
    }
    return events;
  }

  std::string finish(const engine::token_usage& usage) override {
    return last_events(include_usage_ ? std::optional(usage) : std::nullopt);
  }

private:
  [[nodiscard]] std::string chunk(std::uint32_t choice, std::string_view delta,
                                  std::string_view tokens,
                                  std::optional<engine::choice_end> end) const {
    return event(fmt::format(R"({{"index":{},"delta":{{{}}},"logprobs":{},"finish_reason":{}}})",
                             choice, delta, tokens.empty() ? "null" : logprobs_of(tokens),
                             finish_reason(end)));
  }

  reply_identity identity_;
  bool include_usage_;
};

class whole_encoder final : public envelope_encoder {
public:
  whole_encoder(const reply_identity& identity, bool logprobs)
      : envelope_encoder(identity, "chatcmpl-", "chat.completion"),
        identity_(identity),
        logprobs_(logprobs) {}

  std::string add(const engine::choice_delta& delta) override {
    gathered& choice = choices_[delta.choice];
    choice.reasoning += delta.reasoning;
    choice.text += delta.text;
    for (const engine::call_delta& call : delta.calls) {
      if (call.name.empty()) {
        choice.calls.back().arguments += call.arguments;
      } else {
        choice.calls.push_back(call);
      }
    }
    append_tokens(choice.tokens, delta.tokens);
    choice.end = delta.end;
    return {};
  }

  std::string finish(const engine::token_usage& usage) override {
    std::string choices;
    for (const auto& [index, choice] : std::exchange(choices_, {})) {
      json::append_separator(choices);
      choices +=
          fmt::format(R"({{"index":{},"message":{{"role":"assistant",{},"refusal":null}},)"
                      R"("logprobs":{},"finish_reason":{}}})",
                      index, message_of(index, choice),
                      logprobs_ ? logprobs_of(choice.tokens) : "null", finish_reason(choice.end));
    }
    return body(std::move(choices), usage);
  }

private:
  struct gathered {
    std::string reasoning;
    std::string text;
    std::vector<engine::call_delta> calls;
    /// Encoded as they come, so that the end of a long reply does not hold up other streams.
    std::string tokens;
    std::optional<engine::choice_end> end;
  };

  [[nodiscard]] std::string message_of(std::uint32_t index, const gathered& choice) const {
    const bool only_calls = choice.text.empty() && !choice.calls.empty();
    std::string members = R"("content":)" + (only_calls ? "null" : json::quote(choice.text));
    if (!choice.reasoning.empty()) {
      members += R"(,"reasoning_content":)" + json::quote(choice.reasoning);
    }
    std::string calls;
    for (const engine::call_delta& call : choice.calls) {
      json::append_separator(calls);
      calls += call_head(identity_, index, call) + '}';
    }
    return calls.empty() ? members : fmt::format(R"({},"tool_calls":[{}])", members, calls);
  }

  reply_identity identity_;
  bool logprobs_;
  std::map<std::uint32_t, gathered> choices_;
};

std::optional<std::uint32_t> read_top_logprobs(const json::field& request) {
  const std::optional<json::field> top = request.find("top_logprobs");
  const auto alternatives = static_cast<std::uint32_t>(top ? top->integer(0, max_top_logprobs) : 0);
  if (read_flag(request, "logprobs")) {
    return alternatives;
  }
  if (top && alternatives > 0) {
    top->reject("0 or left out unless 'logprobs' is true");
  }
  return std::nullopt;
}

} // namespace

decoded_completion decode_chat_completion(std::string body) {
  const json::document document(std::move(body));
  const json::field request = document.root();
  refuse_unbuilt_fields(request);
  decoded_completion decoded = read_shared_fields(request, 1);
  if (read_flag(request, "echo")) {
    refuse_unbuilt(request.require("echo"), "use it with /v1/completions");
  }
  decoded_chat chat = read_chat(request);
  decoded.request.prompts.emplace_back(std::move(chat.prompt));
  decoded.request.tools = std::move(chat.tools);
  decoded.request.format = read_format(request.find("response_format"));
  decoded.request.top_logprobs = read_top_logprobs(request);
  if (decoded.stream) {
    decoded.make_encoder = [usage = read_include_usage(request)](const reply_identity& identity) {
      return std::make_unique<stream_encoder>(identity, usage);
    };
  } else {
    const bool logprobs = decoded.request.top_logprobs.has_value();
    decoded.make_encoder = [logprobs](const reply_identity& identity) {
      return std::make_unique<whole_encoder>(identity, logprobs);
    };
  }
  return decoded;
}

} // namespace troupe::transport::openai
