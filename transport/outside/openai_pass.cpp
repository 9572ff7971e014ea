#include <algorithm>
#include <array>
#include <limits>

#include <fmt/core.h>

#include "transport/json/json_field.hpp"
#include "transport/json/json_text.hpp"
#include "transport/openai/errors.hpp"
#include "transport/openai/shared_fields.hpp"
#include "transport/outside/engine_words.hpp"
#include "transport/outside/passed_job.hpp"
#include "transport/outside/passed_request.hpp"

namespace troupe::transport {
namespace {

using outside::object_text;

constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

std::uint32_t saturated(std::uint64_t count) {
  return static_cast<std::uint32_t>(
      std::min<std::uint64_t>(count, std::numeric_limits<std::int32_t>::max()));
}

/// Gathers the text that the model will read. A token id stands as a token's worth of bytes.
struct prompt_survey {
  static constexpr std::size_t bytes_per_token = 4;
  /// About what a model makes of an image, whose bytes say nothing about it.
  static constexpr std::size_t bytes_per_attachment = 512 * bytes_per_token;
  /// Requests that agree so far are likely to share more.
  static constexpr std::size_t opening_bytes = 512;

  std::uint64_t bytes = 0;
  std::string opening;

  void add(const json::field& value) {
    if (value.type() == json::kind::string) {
      const std::string_view text = value.text();
      bytes +=
          text.starts_with("data:") ? std::min(text.size(), bytes_per_attachment) : text.size();
      opening += text.substr(0, opening_bytes - opening.size());
    } else if (value.type() == json::kind::object) {
      value.for_each_member(no_limit, [this](auto, const json::field& each) { add(each); });
    } else if (value.type() == json::kind::array) {
      add_items(value);
    }
  }

  void add_items(const json::field& list) {
    const std::optional<json::field> first = list.first_item();
    if (first && first->type() == json::kind::number) {
      const std::string numbers = list.dump();
      bytes += bytes_per_token * (std::ranges::count(numbers, ',') + 1);
      opening += numbers.substr(0, opening_bytes - opening.size());
      return;
    }
    constexpr std::size_t most_items = 65'536;
    for (const json::field& each : list.items(most_items)) {
      add(each);
    }
  }

  [[nodiscard]] std::uint32_t tokens() const { return saturated((bytes / bytes_per_token) + 1); }

  /// FNV-1a, since every ingress must come to the same.
  [[nodiscard]] std::optional<std::uint64_t> affinity() const {
    if (opening.size() < opening_bytes) {
      return std::nullopt;
    }
    std::uint64_t hash = 0xCBF29CE484222325;
    for (const char byte : opening) {
      hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
    }
    return hash;
  }
};

/// `stated` is the count of one choice. One that has reached the limit has at least as many.
std::uint64_t guess_output(const std::string& reply, std::uint64_t stated) {
  const json::document document{std::string(reply)};
  const std::optional<json::field> choices = document.root().find("choices");
  if (!choices) {
    return 0;
  }
  std::uint64_t tokens = 0;
  for (const json::field& choice : choices->items(no_limit)) {
    const json::field words = choice.find("message").value_or(choice);
    prompt_survey survey;
    for (const std::string_view name : {"text", "content", "reasoning_content", "tool_calls"}) {
      if (const std::optional<json::field> part = words.find(name)) {
        survey.add(*part);
      }
    }
    const std::optional<json::field> ending = choice.find("finish_reason");
    const bool is_cut_off =
        ending && ending->type() == json::kind::string && ending->text() == "length";
    tokens += std::max<std::uint64_t>(survey.tokens(), is_cut_off ? stated : 0);
  }
  return tokens;
}

class openai_relay final : public job_encoder {
public:
  /// `guessed_prompt` is present if the engine's usage will be short.
  openai_relay(std::string endpoint, bool is_stream, bool wants_usage,
               std::optional<std::uint64_t> guessed_prompt)
      : endpoint_(std::move(endpoint)),
        is_stream_(is_stream),
        wants_usage_(wants_usage),
        guessed_prompt_(guessed_prompt) {}

  std::string add(engine::job_output output) override {
    std::string body = outside::reply_from(std::move(output.payload)).body;
    if (!is_stream_) {
      whole_ = read(body).text();
      if (usage_ && guessed_prompt_) {
        const std::uint64_t stated = usage_->completion_tokens;
        usage_->completion_tokens = std::max(stated, guess_output(whole_, stated));
      }
      return {};
    }
    std::string events;
    for (std::string_view rest = body; !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      events += event_for(read(line));
    }
    return events;
  }

  void restart() override {
    whole_.clear();
    last_usage_event_.clear();
    usage_.reset();
  }

  http::response finish() override {
    if (is_stream_) {
      return {.headers = {{"content-type", "text/event-stream"}},
              .body = last_usage_event_ + "data: [DONE]\n\n"};
    }
    return http::json_response(std::move(whole_));
  }

  [[nodiscard]] std::optional<engine::token_usage> usage() const override { return usage_; }

  [[nodiscard]] std::string interrupt(const engine::request_error& error) const override {
    return openai::error_event(error);
  }

  [[nodiscard]] http::response refuse(const engine::request_error& error) const override {
    return openai::error_response(error);
  }

private:
  object_text read(std::string_view text) {
    std::optional<object_text> reply = object_text::parse(text);
    if (!reply) {
      throw engine::request_error(engine::request_fault::unavailable, "",
                                  "The engine's answer is not a JSON object.");
    }
    if (const auto stated = outside::usage_in(*reply)) {
      usage_ = stated;
      usage_->prompt_tokens = std::max(stated->prompt_tokens, guessed_prompt_.value_or(0));
    }
    if (reply->find("model")) {
      reply->set("model", json::quote(endpoint_));
    }
    return std::move(*reply);
  }

  /// The engine is always asked for usage. llama.cpp adds it to a completion's last choice, where
  /// OpenAI gives it one event of its own, at the end.
  std::string event_for(object_text event) {
    const bool has_choices = !outside::is_empty_list(event.find("choices").value_or("[]"));
    const bool has_usage = event.find("usage").has_value();
    std::string events;
    if (has_choices || !has_usage) {
      object_text shown = event;
      if (has_usage || !wants_usage_) {
        shown.erase("usage");
      }
      events = fmt::format("data: {}\n\n", shown.text());
    }
    if (has_usage && wants_usage_) {
      event.set("choices", "[]");
      last_usage_event_ = fmt::format("data: {}\n\n", event.text());
    }
    return events;
  }

  std::string endpoint_;
  bool is_stream_;
  bool wants_usage_;
  std::optional<std::uint64_t> guessed_prompt_;
  std::string whole_;
  std::string last_usage_event_;
  std::optional<engine::token_usage> usage_;
};

struct route_facts {
  std::string_view path;
  /// The fields that hold the prompt. The first is required.
  std::array<std::string_view, 2> inputs;
  bool generates = false;
};

/// In the order of `openai_route`.
constexpr std::array<route_facts, 4> passed_routes{{
    {"/chat/completions", {"messages", "tools"}, true},
    {"/completions", {"prompt", "suffix"}, true},
    {"/embeddings", {"input", ""}, false},
    {"/rerank", {"documents", "query"}, false},
}};

std::uint32_t count_choices(const json::field& request) {
  const std::optional<json::field> each = request.find("n");
  const std::optional<json::field> prompt = request.find("prompt");
  const auto first =
      prompt && prompt->type() == json::kind::array ? prompt->first_item() : std::nullopt;
  const bool has_several = first && first->type() != json::kind::number;
  return static_cast<std::uint32_t>((each ? each->integer(1, openai::max_choices) : 1) *
                                    (has_several ? prompt->items(openai::max_choices).size() : 1));
}

std::optional<std::uint32_t> read_max_tokens(const json::field& request, std::uint32_t choices) {
  for (const std::string_view name : {"max_completion_tokens", "max_tokens"}) {
    if (const std::optional<json::field> limit = request.find(name)) {
      return saturated(limit->integer(0, std::numeric_limits<std::int32_t>::max()) * choices);
    }
  }
  return std::nullopt;
}

/// Dumping leaves one way to write each name, so none that is changed here has a twin.
std::string body_for_engine(const json::field& request, bool is_stream) {
  object_text body = object_text::parse(request.dump()).value();
  body.erase("model");
  // With this, a client of llama.cpp could take the slot of the probes.
  body.erase("id_slot");
  if (is_stream) {
    const auto given = object_text::parse(body.find("stream_options").value_or(""));
    object_text options = given.value_or(object_text());
    options.set("include_usage", "true");
    body.set("stream_options", options.text());
  }
  return body.text();
}

} // namespace

passed_request pass_openai(openai_route route, std::string_view body, std::string endpoint,
                           bool counts_one_choice) {
  const route_facts& facts = passed_routes.at(static_cast<std::size_t>(route));
  const json::document document{std::string(body)};
  const json::field request = document.root();

  prompt_survey prompt;
  prompt.add(request.require(facts.inputs[0]));
  if (const std::optional<json::field> more = request.find(facts.inputs[1])) {
    prompt.add(*more);
  }
  const bool is_stream = facts.generates && openai::read_flag(request, "stream");
  const outside::passed_job job{.route = std::string(facts.path),
                                .body = body_for_engine(request, is_stream),
                                .is_stream = is_stream,
                                .generates = facts.generates,
                                .width = facts.generates ? count_choices(request) : 1};
  const auto guessed_prompt = counts_one_choice && job.width > 1
                                  ? std::optional<std::uint64_t>(prompt.tokens())
                                  : std::nullopt;
  return {.job = {outside::to_payload(job), prompt.tokens(),
                  facts.generates ? prompt.affinity() : std::nullopt},
          .generates = facts.generates,
          .max_tokens = facts.generates ? read_max_tokens(request, job.width) : std::nullopt,
          .encoder = std::make_unique<openai_relay>(
              std::move(endpoint), is_stream, is_stream && openai::read_include_usage(request),
              guessed_prompt)};
}

} // namespace troupe::transport
