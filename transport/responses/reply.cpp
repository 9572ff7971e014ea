#include <fmt/core.h>

#include <utility>

#include "transport/dialect/item_encoder.hpp"
#include "transport/json/json_text.hpp"
#include "transport/openai/errors.hpp"
#include "transport/responses/responses.hpp"

namespace troupe::transport::responses {
namespace {

using item_kind = reply_item::kind;

std::string part_of(const reply_item& item) {
  return item.is == item_kind::reasoning
             ? fmt::format(R"({{"type":"reasoning_text","text":{}}})", json::quote(item.text))
             : fmt::format(R"({{"type":"output_text","text":{},"annotations":[],"logprobs":[]}})",
                           json::quote(item.text));
}

/// What the names of its events have before `.delta` and `.done`.
std::string stem_of(const reply_item& item) {
  if (item.is == item_kind::call) {
    return "function_call_arguments";
  }
  return item.is == item_kind::text ? "output_text" : "reasoning_text";
}

std::string usage_of(const engine::token_usage& usage) {
  return fmt::format(
      R"({{"input_tokens":{},"input_tokens_details":{{"cached_tokens":{},"cache_write_tokens":0}},)"
      R"("output_tokens":{},"output_tokens_details":{{"reasoning_tokens":{}}},"total_tokens":{}}})",
      usage.prompt_tokens, usage.cached_tokens, usage.completion_tokens, usage.reasoning_tokens,
      usage.prompt_tokens + usage.completion_tokens);
}

class response_encoder final : public item_encoder {
public:
  response_encoder(const reply_identity& reply, std::string settings, bool streams)
      : item_encoder(reply, streams), settings_(std::move(settings)) {}

  std::string finish(const engine::token_usage& usage) override {
    const std::string_view status = is_cut_off() ? "incomplete" : "completed";
    const std::string whole = response(status, R"("error":null,"usage":)" + usage_of(usage));
    return is_streamed() ? event(status, R"("response":)" + whole) : whole;
  }

  // OpenAI's clients raise on an event with an `error`, and others look for the failed response.
  [[nodiscard]] std::string interrupt(const engine::request_error& error) const override {
    const std::string details =
        fmt::format(R"("error":{{"code":"server_error","message":{}}})", json::quote(error.what()));
    return numbered_event("failed", events_,
                          fmt::format(R"({},"response":{})", details, response("failed", details)));
  }

  [[nodiscard]] http::response refuse(const engine::request_error& error) const override {
    return openai::error_response(error);
  }

private:
  std::string on_begin() override {
    const std::string members = R"("response":)" + response("in_progress", R"("error":null)");
    const std::string created = event("created", members);
    return created + event("in_progress", members);
  }

  std::string on_open(const reply_item& item) override {
    std::string events = event(
        "output_item.added",
        fmt::format(R"("output_index":{},"item":{})", item.index, item_of(item, "in_progress")));
    if (item.is != item_kind::call) {
      events += event("content_part.added", place_of(item) + R"(,"part":)" + part_of(item));
    }
    return events;
  }

  std::string on_more(const reply_item& item, std::string_view piece) override {
    return event(stem_of(item) + ".delta",
                 fmt::format(R"({},"delta":{}{})", place_of(item), json::quote(piece),
                             item.is == item_kind::text ? R"(,"logprobs":[])" : ""));
  }

  std::string on_close(const reply_item& item) override {
    const std::string text = json::quote(item.text);
    std::string events;
    if (item.is == item_kind::call) {
      events = event(stem_of(item) + ".done",
                     fmt::format(R"({},"name":{},"arguments":{})", place_of(item),
                                 json::quote(item.call_name), text));
    } else {
      events = event(stem_of(item) + ".done",
                     fmt::format(R"({},"text":{}{})", place_of(item), text,
                                 item.is == item_kind::text ? R"(,"logprobs":[])" : ""));
      events += event("content_part.done", place_of(item) + R"(,"part":)" + part_of(item));
    }
    return events + event("output_item.done", fmt::format(R"("output_index":{},"item":{})",
                                                          item.index, finished_item(item)));
  }

  [[nodiscard]] bool is_cut_off() const {
    return end() == engine::choice_end::length || end() == engine::choice_end::content_filter;
  }

  [[nodiscard]] std::string_view why_cut_off() const {
    return end() == engine::choice_end::length ? R"({"reason":"max_output_tokens"})"
                                               : R"({"reason":"content_filter"})";
  }

  [[nodiscard]] std::string id_of(const reply_item& item) const {
    const std::string_view prefix = item.is == item_kind::text ? "msg" : "rs";
    return fmt::format("{}_{}_{}", item.is == item_kind::call ? "fc" : prefix, identity().id,
                       item.index);
  }

  [[nodiscard]] std::string place_of(const reply_item& item) const {
    return fmt::format(R"("item_id":"{}","output_index":{}{})", id_of(item), item.index,
                       item.is == item_kind::call ? "" : R"(,"content_index":0)");
  }

  [[nodiscard]] std::string item_of(const reply_item& item, std::string_view status) const {
    const std::string head = fmt::format(R"("id":"{}","status":"{}")", id_of(item), status);
    if (item.is == item_kind::call) {
      return fmt::format(R"({{{},"type":"function_call","call_id":"{}","name":{},"arguments":{}}})",
                         head, item.call_id, json::quote(item.call_name), json::quote(item.text));
    }
    return fmt::format(R"({{{},{},"content":[{}]}})", head,
                       item.is == item_kind::text ? R"("type":"message","role":"assistant")"
                                                  : R"("type":"reasoning","summary":[])",
                       item.text.empty() ? "" : part_of(item));
  }

  [[nodiscard]] std::string finished_item(const reply_item& item) const {
    const bool is_last = item.index + 1 == items().size();
    return item_of(item, is_last && is_cut_off() ? "incomplete" : "completed");
  }

  [[nodiscard]] std::string response(std::string_view status, std::string_view outcome) const {
    std::string output;
    for (const reply_item& item : items()) {
      json::append_separator(output);
      output += finished_item(item);
    }
    return fmt::format(
        R"({{"id":"resp_{}","object":"response","created_at":{},"model":{},"status":"{}",)"
        R"("incomplete_details":{},"output":[{}],{},{}}})",
        identity().id, identity().created, json::quote(identity().model), status,
        is_cut_off() ? why_cut_off() : "null", output, settings_, outcome);
  }

  static std::string numbered_event(std::string_view name, std::uint64_t number,
                                    std::string_view members) {
    return fmt::format(
        "event: response.{0}\ndata: {{\"type\":\"response.{0}\",\"sequence_number\":{1},{2}}}\n\n",
        name, number, members);
  }

  std::string event(std::string_view name, std::string_view members) {
    return numbered_event(name, events_++, members);
  }

  std::string settings_;
  std::uint64_t events_ = 0;
};

} // namespace

std::unique_ptr<completion_encoder> make_encoder(const reply_identity& identity,
                                                 std::string settings, bool is_streamed) {
  return std::make_unique<response_encoder>(identity, std::move(settings), is_streamed);
}

} // namespace troupe::transport::responses
