#include <fmt/core.h>

#include "transport/anthropic/messages.hpp"
#include "transport/dialect/item_encoder.hpp"
#include "transport/dialect/refusal.hpp"
#include "transport/json/json_field.hpp"
#include "transport/json/json_text.hpp"

namespace troupe::transport::anthropic {
namespace {

std::string_view error_type_of(http::status code) {
  switch (code) {
    case http::status::unauthorized:
      return "authentication_error";
    case http::status::forbidden:
      return "permission_error";
    case http::status::not_found:
      return "not_found_error";
    case http::status::content_too_large:
      return "request_too_large";
    case http::status::too_many_requests:
      return "rate_limit_error";
    case http::status::unavailable:
      return "overloaded_error";
    case http::status::internal_error:
      return "api_error";
    default:
      return "invalid_request_error";
  }
}

std::string event_of(std::string_view type, std::string_view members = {}) {
  return fmt::format("event: {0}\ndata: {{\"type\":\"{0}\"{1}{2}}}\n\n", type,
                     members.empty() ? "" : ",", members);
}

/// Arguments that are cut off or garbled are no object, which this dialect cannot say.
std::string input_of(const reply_item& call) {
  try {
    return json::document(call.text).root().dump();
  } catch (const engine::request_error&) {
    return "{}";
  }
}

std::string block_of(const reply_item& item) {
  if (item.is == reply_item::kind::call) {
    return fmt::format(R"({{"type":"tool_use","id":"{}","name":{},"input":{}}})", item.call_id,
                       json::quote(item.call_name), input_of(item));
  }
  return item.is == reply_item::kind::text
             ? fmt::format(R"({{"type":"text","text":{}}})", json::quote(item.text))
             : fmt::format(R"({{"type":"thinking","thinking":{},"signature":""}})",
                           json::quote(item.text));
}

/// Its input tokens are those that did not come from the cache.
std::string usage_of(const engine::token_usage& usage) {
  return fmt::format(R"("usage":{{"input_tokens":{},"cache_read_input_tokens":{},)"
                     R"("cache_creation_input_tokens":0,"output_tokens":{}}})",
                     usage.prompt_tokens - usage.cached_tokens, usage.cached_tokens,
                     usage.completion_tokens);
}

class message_encoder final : public item_encoder {
public:
  message_encoder(const reply_identity& reply, bool streams) : item_encoder(reply, streams) {}

  std::string finish(const engine::token_usage& usage) override {
    if (!is_streamed()) {
      return message(usage);
    }
    return event_of("message_delta",
                    fmt::format(R"("delta":{{{}}},{})", ending(), usage_of(usage))) +
           event_of("message_stop");
  }

  [[nodiscard]] std::string interrupt(const engine::request_error& error) const override {
    return fmt::format("event: error\ndata: {}\n\n", refuse(error).body);
  }

  [[nodiscard]] http::response refuse(const engine::request_error& error) const override {
    return refusal(error, error_body);
  }

private:
  std::string on_begin() override {
    return event_of("message_start",
                    R"("message":)" + message({.prompt_tokens = identity().prompt_tokens}));
  }

  std::string on_open(const reply_item& item) override {
    return event_of("content_block_start",
                    fmt::format(R"("index":{},"content_block":{})", item.index, block_of(item)));
  }

  std::string on_more(const reply_item& item, std::string_view piece) override {
    const std::string_view prose = item.is == reply_item::kind::text
                                       ? R"("text_delta","text")"
                                       : R"("thinking_delta","thinking")";
    return event_of(
        "content_block_delta",
        fmt::format(
            R"("index":{},"delta":{{"type":{}:{}}})", item.index,
            item.is == reply_item::kind::call ? R"("input_json_delta","partial_json")" : prose,
            json::quote(piece)));
  }

  std::string on_close(const reply_item& item) override {
    return event_of("content_block_stop", fmt::format(R"("index":{})", item.index));
  }

  [[nodiscard]] std::string_view stop_reason() const {
    const std::optional<engine::choice_end> reason = end();
    if (!reason) {
      return "null";
    }
    switch (*reason) {
      case engine::choice_end::stop_string:
        return R"("stop_sequence")";
      case engine::choice_end::length:
        return R"("max_tokens")";
      case engine::choice_end::tool_calls:
        return R"("tool_use")";
      case engine::choice_end::content_filter:
        return R"("refusal")";
      case engine::choice_end::end_token:
        break;
    }
    return R"("end_turn")";
  }

  [[nodiscard]] std::string ending() const {
    return fmt::format(R"("stop_reason":{},"stop_sequence":{})", stop_reason(),
                       stop_string().empty() ? "null" : json::quote(stop_string()));
  }

  [[nodiscard]] std::string message(const engine::token_usage& usage) const {
    std::string blocks;
    for (const reply_item& item : items()) {
      json::append_separator(blocks);
      blocks += block_of(item);
    }
    return fmt::format(
        R"({{"id":"msg_{}","type":"message","role":"assistant","model":{},"content":[{}],{},{}}})",
        identity().id, json::quote(identity().model), blocks, ending(), usage_of(usage));
  }
};

} // namespace

std::unique_ptr<completion_encoder> make_encoder(const reply_identity& identity, bool is_streamed) {
  return std::make_unique<message_encoder>(identity, is_streamed);
}

std::string encode_count(std::size_t tokens) {
  return fmt::format(R"({{"input_tokens":{}}})", tokens);
}

std::string error_body(http::status code, std::string_view message) {
  return fmt::format(R"({{"type":"error","error":{{"type":"{}","message":{}}}}})",
                     error_type_of(code), json::quote(message));
}

} // namespace troupe::transport::anthropic
