#include "transport/outside/engine_words.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include <fmt/core.h>

#include "engine/types/request_error.hpp"
#include "transport/json/json_field.hpp"

namespace troupe::transport::outside {
namespace {

std::optional<std::uint64_t> count_in(const json::field& object, std::string_view name) {
  const std::optional<json::field> count = object.find(name);
  if (!count) {
    return std::nullopt;
  }
  return static_cast<std::uint64_t>(count->integer(0, std::numeric_limits<std::uint32_t>::max()));
}

/// Servers put it in `error.message`, `error`, `message` or `detail`.
std::string message_in(std::string_view body) {
  try {
    const json::document document{std::string(body)};
    json::field found = document.root();
    for (const std::string_view name : {"error", "message", "detail"}) {
      if (found.type() == json::kind::object) {
        found = found.find(name).value_or(found);
      }
    }
    return found.type() == json::kind::string ? std::string(found.text()) : found.dump();
  } catch (const engine::request_error&) {
    return std::string(body);
  }
}

engine::finish_reason reason_for(int status) {
  using enum engine::finish_reason;
  switch (status) {
    case 429:
    case 503:
      return overloaded;
    case 402:
    case 407:
    case 408:
      return failed;
    case 501:
      return invalid;
    default:
      return status >= 400 && status < 500 ? invalid : failed;
  }
}

} // namespace

std::optional<engine::token_usage> usage_in(const object_text& reply) {
  const std::optional<std::string_view> text = reply.find("usage");
  if (!text) {
    return std::nullopt;
  }
  try {
    const json::document document{std::string(*text)};
    const json::field usage = document.root();
    const auto stated = count_in(usage, "prompt_tokens");
    // Rerankers give only a total.
    const auto prompt = stated ? stated : count_in(usage, "total_tokens");
    if (!prompt) {
      return std::nullopt;
    }
    const auto details = usage.find("prompt_tokens_details");
    const std::uint64_t cached = details ? count_in(*details, "cached_tokens").value_or(0) : 0;
    return engine::token_usage{*prompt, std::min(cached, *prompt),
                               count_in(usage, "completion_tokens").value_or(0)};
  } catch (const engine::request_error&) {
    return std::nullopt;
  }
}

bool brings_token(const object_text& event, bool is_first) {
  const std::string_view choices = event.find("choices").value_or("[]");
  const auto choice = object_text::parse(choices.substr(1, choices.size() - 2));
  return choice && !choice->find("finish_reason") && !(is_first && choice->find("delta"));
}

engine::sequence_end end_for(int status, std::string_view body,
                             std::span<const std::string_view> complaints) {
  // The client's key is not at fault, and the body may quote ours.
  if (status == 401 || status == 403) {
    return {engine::finish_reason::failed,
            fmt::format("the engine refused the endpoint's key, with HTTP {}", status)};
  }
  constexpr std::size_t most_bytes = 1000;
  const std::string message = message_in(body).substr(0, most_bytes);
  const bool is_complaint = std::ranges::any_of(
      complaints, [&](std::string_view start) { return message.starts_with(start); });
  return {is_complaint ? engine::finish_reason::invalid : reason_for(status),
          fmt::format("the engine answered with HTTP {}: {}", status, message)};
}

std::optional<engine::sequence_end> end_for(const object_text& event) {
  const std::optional<std::string_view> error = event.find("error");
  if (!error) {
    return std::nullopt;
  }
  const std::optional<object_text> parts = object_text::parse(*error);
  const std::string code(parts ? parts->find("code").value_or("") : "");
  const long status = std::strtol(code.c_str(), nullptr, 10);
  return end_for(status >= 400 && status < 600 ? static_cast<int>(status) : 500, event.text());
}

} // namespace troupe::transport::outside
