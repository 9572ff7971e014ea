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

class stream_encoder final : public envelope_encoder {
public:
  stream_encoder(const reply_identity& identity, bool include_usage)
      : envelope_encoder(identity, "chatcmpl-", "chat.completion.chunk"),
        include_usage_(include_usage) {}

  // The role and the finish reason get chunks of their own, as OpenAI sends them: some clients
  // ignore any text that comes with either.
  std::string add(const engine::choice_delta& delta) override {
    std::string events;
    if (delta.opens) {
      events += chunk(delta.choice, R"("role":"assistant","content":"")", "", std::nullopt);
    }
    if (!delta.text.empty() || !delta.tokens.empty()) {
      std::string tokens;
      append_tokens(tokens, delta.tokens);
      events +=
          chunk(delta.choice, R"("content":)" + json::quote(delta.text), tokens, std::nullopt);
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

  bool include_usage_;
};

class whole_encoder final : public envelope_encoder {
public:
  whole_encoder(const reply_identity& identity, bool logprobs)
      : envelope_encoder(identity, "chatcmpl-", "chat.completion"), logprobs_(logprobs) {}

  std::string add(const engine::choice_delta& delta) override {
    gathered& choice = choices_[delta.choice];
    choice.text += delta.text;
    append_tokens(choice.tokens, delta.tokens);
    choice.end = delta.end;
    return {};
  }

  std::string finish(const engine::token_usage& usage) override {
    std::string choices;
    for (const auto& [index, choice] : std::exchange(choices_, {})) {
      json::append_separator(choices);
      choices += fmt::format(
          R"({{"index":{},"message":{{"role":"assistant","content":{},"refusal":null}},)"
          R"("logprobs":{},"finish_reason":{}}})",
          index, json::quote(choice.text), logprobs_ ? logprobs_of(choice.tokens) : "null",
          finish_reason(choice.end));
    }
    return body(std::move(choices), usage);
  }

private:
  struct gathered {
    std::string text;
    /// Encoded as they come, so that the end of a long reply does not hold up other streams.
    std::string tokens;
    std::optional<engine::choice_end> end;
  };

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
  decoded_completion decoded = read_shared_fields(request, 1);
  if (read_flag(request, "echo")) {
    refuse_unbuilt(request.require("echo"), "use it with /v1/completions");
  }
  decoded.request.prompts.emplace_back(read_chat_prompt(request));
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
