#include "transport/openai/text_completions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "transport/json/json_text.hpp"
#include "transport/openai/reply_parts.hpp"
#include "transport/openai/shared_fields.hpp"
#include "transport/openai/unbuilt_fields.hpp"

namespace troupe::transport::openai {
namespace {

/// What OpenAI gives a request that names no `max_tokens`.
constexpr std::uint32_t default_max_tokens = 16;

/// All or part of one choice. Tokens are encoded as they come, so that the end of a long reply does
/// not hold up other streams.
class encoded_choice {
public:
  void add(const engine::choice_delta& delta) {
    text_ += delta.text;
    end_ = delta.end;
    for (const engine::spelled_token& token : delta.tokens) {
      add_token(token);
    }
  }

  [[nodiscard]] std::string to_json(std::uint32_t index, bool with_logprobs) const {
    const std::string logprobs =
        with_logprobs
            ? fmt::format(
                  R"({{"tokens":[{}],"token_logprobs":[{}],"top_logprobs":[{}],"text_offset":[{}]}})",
                  tokens_, logprobs_, alternatives_, offsets_)
            : "null";
    return fmt::format(R"({{"index":{},"text":{},"logprobs":{},"finish_reason":{}}})", index,
                       json::quote(text_), logprobs, finish_reason(end_));
  }

private:
  void add_token(const engine::spelled_token& token) {
    for (std::string* list : {&tokens_, &logprobs_, &alternatives_, &offsets_}) {
      json::append_separator(*list);
    }
    json::append_quoted(tokens_, token_text(token.bytes, "bytes:"));
    offsets_ += std::to_string(token.text_offset);
    if (!token.logprob) {
      logprobs_ += "null";
      alternatives_ += "null";
      return;
    }
    append_logprob(logprobs_, *token.logprob);

    // Two tokens can have the same bytes, but an object cannot have the same key twice.
    std::vector<std::string_view> keys;
    const auto add_alternative = [&](std::string_view bytes, float logprob) {
      if (std::ranges::find(keys, bytes) == keys.end()) {
        keys.push_back(bytes);
        json::append_separator(alternatives_);
        json::append_quoted(alternatives_, token_text(bytes, "bytes:"));
        alternatives_ += ':';
        append_logprob(alternatives_, logprob);
      }
    };
    alternatives_ += '{';
    for (const auto& [bytes, logprob] : token.alternatives) {
      add_alternative(bytes, logprob);
    }
    add_alternative(token.bytes, *token.logprob);
    alternatives_ += '}';
  }

  std::string text_;
  std::string tokens_;
  std::string logprobs_;
  std::string alternatives_;
  std::string offsets_;
  std::optional<engine::choice_end> end_;
};

struct reply_options {
  bool stream = false;
  bool include_usage = false;
  bool logprobs = false;
};

class text_encoder final : public envelope_encoder {
public:
  text_encoder(const reply_identity& identity, reply_options options)
      : envelope_encoder(identity, "cmpl-", "text_completion"), options_(options) {}

  std::string add(const engine::choice_delta& delta) override {
    if (!options_.stream) {
      choices_[delta.choice].add(delta);
      return {};
    }
    encoded_choice part;
    part.add(delta);
    return event(part.to_json(delta.choice, options_.logprobs));
  }

  std::string finish(const engine::token_usage& usage) override {
    if (options_.stream) {
      return last_events(options_.include_usage ? std::optional(usage) : std::nullopt);
    }
    std::string choices;
    for (const auto& [index, choice] : std::exchange(choices_, {})) {
      json::append_separator(choices);
      choices += choice.to_json(index, options_.logprobs);
    }
    return body(std::move(choices), usage);
  }

private:
  reply_options options_;
  std::map<std::uint32_t, encoded_choice> choices_;
};

engine::prompt_source read_prompt(const json::field& prompt, bool add_special_tokens) {
  if (prompt.type() == json::kind::string) {
    return engine::text_prompt{std::string(prompt.text()), add_special_tokens};
  }
  if (prompt.type() != json::kind::array || !prompt.first_item()) {
    prompt.reject("a string or an array of at least one token id");
  }
  return prompt.ids();
}

std::vector<engine::prompt_source> read_prompts(const json::field& request) {
  const json::field prompt = request.require("prompt");
  const bool add_special_tokens = read_flag(request, "add_special_tokens", true);
  const std::optional<json::field> first =
      prompt.type() == json::kind::array ? prompt.first_item() : std::nullopt;
  const bool is_batch = first && first->type() != json::kind::number;
  std::vector<engine::prompt_source> prompts;
  for (const json::field& item : is_batch ? prompt.items(max_choices) : std::vector{prompt}) {
    prompts.push_back(read_prompt(item, add_special_tokens));
  }
  return prompts;
}

std::optional<std::uint32_t> read_logprobs(const json::field& request) {
  const std::optional<json::field> logprobs = request.find("logprobs");
  if (!logprobs) {
    return std::nullopt;
  }
  // Clients that share code between the two routes send chat's form.
  if (logprobs->type() == json::kind::boolean) {
    if (!logprobs->boolean()) {
      return std::nullopt;
    }
    const std::optional<json::field> top = request.find("top_logprobs");
    return top ? top->integer(0, max_top_logprobs) : 0;
  }
  return logprobs->integer(0, max_top_logprobs);
}

} // namespace

decoded_completion decode_text_completion(std::string body) {
  const json::document document(std::move(body));
  const json::field request = document.root();
  refuse_unbuilt_fields(request);
  refuse_fields_of_chats(request);
  decoded_completion decoded = read_shared_fields(request, 0);
  engine::completion_request& into = decoded.request;
  into.prompts = read_prompts(request);
  if (const std::size_t choices = into.prompts.size() * into.choices_per_prompt;
      choices > max_choices) {
    throw engine::request_error(
        engine::request_fault::invalid, "n",
        fmt::format("{} prompts with 'n' of {} make {} choices, over the limit of {}.",
                    into.prompts.size(), into.choices_per_prompt, choices, max_choices));
  }
  into.fallback_max_tokens = default_max_tokens;
  into.format = read_format(request.find("response_format"));
  into.echo = read_flag(request, "echo");
  into.top_logprobs = read_logprobs(request);
  const reply_options options{.stream = decoded.stream,
                              .include_usage = read_include_usage(request),
                              .logprobs = into.top_logprobs.has_value()};
  decoded.make_encoder = [options](const reply_identity& identity) {
    return std::make_unique<text_encoder>(identity, options);
  };
  return decoded;
}

} // namespace troupe::transport::openai
