#include "tools/bench/reply_reader.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <utility>

#include "tools/trace/line_reader.hpp"
#include "transport/console/status_line.hpp"

namespace troupe::tools {
namespace {

using json_value = simdjson::simdjson_result<simdjson::dom::element>;

constexpr int status_ok = 200;
constexpr std::size_t longest_line = 1U << 22U;

/// The result is valid until the next call.
json_value parse(std::string_view text) {
  thread_local simdjson::dom::parser parser;
  return parser.parse(text.data(), text.size());
}

std::string_view text_of(const json_value& value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? text : std::string_view();
}

std::optional<std::uint64_t> count_of(const json_value& value) {
  std::uint64_t count = 0;
  return value.get(count) == simdjson::SUCCESS ? std::optional(count) : std::nullopt;
}

bool is_given(const json_value& value) {
  return value.error() == simdjson::SUCCESS && !value.is_null();
}

/// Finds the message in any of the shapes that servers give their errors.
std::string error_message(std::string_view body) {
  const json_value reply = parse(body);
  for (const auto& place :
       {reply["error"]["message"], reply["error"], reply["message"], reply["detail"]}) {
    if (const auto message = text_of(place); !message.empty()) {
      return transport::printable(message);
    }
  }
  return body.empty() ? "no message" : transport::printable(body);
}

bool has_output(const json_value& choice) {
  const json_value delta = choice["delta"];
  return !text_of(choice["text"]).empty() || !text_of(delta["content"]).empty() ||
         !text_of(delta["reasoning_content"]).empty() || !text_of(delta["reasoning"]).empty() ||
         is_given(delta["tool_calls"].at(0));
}

} // namespace

bool reply_reader::feed(int status, std::string_view bytes, seconds now) {
  pending_ += bytes;
  if (status != status_ok) {
    return pending_.size() < longest_line;
  }
  std::string_view rest = pending_;
  for (auto end = rest.find('\n'); end != std::string_view::npos && !reply_.failure;
       end = rest.find('\n')) {
    read_line(rest.substr(0, end), now);
    rest.remove_prefix(end + 1);
  }
  pending_.erase(0, pending_.size() - rest.size());
  if (pending_.size() > longest_line) {
    reply_.failure = fmt::format("a line of the stream is over {} bytes long", longest_line);
  }
  return !reply_.failure;
}

reply reply_reader::finish(int status, const std::optional<std::string>& connection_failure) && {
  if (status > status_ok) {
    reply_.failure = fmt::format("HTTP {}: {}", status, error_message(pending_));
  } else if (!reply_.failure && connection_failure) {
    reply_.failure = connection_failure;
  } else if (!reply_.failure && !reply_.finish_time) {
    reply_.failure = "the reply is not a stream of events that ends with a finish_reason";
  }
  return std::move(reply_);
}

void reply_reader::read_line(std::string_view line, seconds now) {
  const auto colon = std::min(line.find(':'), line.size());
  const std::string_view field = line.substr(0, colon);
  const std::string_view value = trim(line.substr(colon), ": \r");
  if (field == "data" && !value.empty() && value != "[DONE]") {
    read_event(value, now);
  } else if (field == "error") {
    reply_.failure = "in mid-stream: " + error_message(value);
  }
}

void reply_reader::read_event(std::string_view data, seconds now) {
  const json_value event = parse(data);
  if (!event.is_object()) {
    reply_.failure = "an event is not a JSON object: " + transport::printable(data, 60);
    return;
  }
  if (is_given(event["error"])) {
    reply_.failure = "in mid-stream: " + error_message(data);
    return;
  }
  const json_value choice = event["choices"].at(0);
  if (has_output(choice)) {
    reply_.text_times.push_back(now);
  }
  if (!text_of(choice["finish_reason"]).empty()) {
    reply_.finish_time = now;
  }
  const json_value usage = event["usage"];
  const auto input = count_of(usage["prompt_tokens"]);
  const auto output = count_of(usage["completion_tokens"]);
  if (input && output) {
    const auto cached = count_of(usage["prompt_tokens_details"]["cached_tokens"]);
    reply_.usage = {.input = *input, .output = *output, .cached = cached.value_or(0)};
  }
}

} // namespace troupe::tools
