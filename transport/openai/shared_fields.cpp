#include "transport/openai/shared_fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <map>

#include "transport/json/json_text.hpp"
#include "transport/openai/unbuilt_fields.hpp"

namespace troupe::transport::openai {
namespace {

using engine::request_error;
using engine::request_fault;

constexpr std::int64_t largest_count = std::numeric_limits<std::int32_t>::max();

std::optional<float> read_number(const json::field& object, std::string_view name, double least,
                                 double most) {
  if (const std::optional<json::field> value = object.find(name)) {
    return static_cast<float>(value->number(least, most));
  }
  return std::nullopt;
}

std::string read_short_text(const json::field& value, std::size_t most_bytes) {
  if (value.text().size() > most_bytes) {
    throw request_error(request_fault::invalid, value.path(),
                        fmt::format("'{}' has {} bytes, over the limit of {}.", value.path(),
                                    value.text().size(), most_bytes));
  }
  return std::string(value.text());
}

std::vector<engine::token_bias> read_logit_bias(const json::field& biases) {
  std::map<engine::token_id, float> by_token;
  biases.for_each_member(max_logit_biases, [&](std::string_view key, const json::field& bias) {
    engine::token_id token = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), token);
    if (error != std::errc() || end != key.data() + key.size()) {
      throw request_error(request_fault::invalid, biases.path(),
                          fmt::format("The keys of '{}' must be token ids, but one is {}.",
                                      biases.path(), json::quote(json::excerpt(key))));
    }
    by_token[token] = static_cast<float>(bias.number(-100, 100));
  });
  std::vector<engine::token_bias> result;
  result.reserve(by_token.size());
  for (const auto& [token, bias] : by_token) {
    result.push_back({token, bias});
  }
  return result;
}

engine::sampling_wishes read_sampling(const json::field& request) {
  engine::sampling_wishes wishes{
      .repetition_penalty = read_number(request, "repetition_penalty", 0.01, 100),
      .presence_penalty = read_number(request, "presence_penalty", -2, 2),
      .frequency_penalty = read_number(request, "frequency_penalty", -2, 2),
      .temperature = read_number(request, "temperature", 0, 2),
      .top_p = read_number(request, "top_p", 0, 1),
      .min_p = read_number(request, "min_p", 0, 1)};
  if (const auto top_k = request.find("top_k")) {
    wishes.top_k = std::max<std::int64_t>(top_k->integer(-1, largest_count), 0);
  }
  if (const auto seed = request.find("seed")) {
    wishes.seed = seed->bits();
  }
  if (const auto biases = request.find("logit_bias")) {
    wishes.logit_bias = read_logit_bias(*biases);
  }
  return wishes;
}

void read_endings(const json::field& request, std::uint32_t least_max_tokens,
                  engine::completion_request& into) {
  // The newer name comes last, and so wins.
  for (const std::string_view name : {"max_tokens", "max_completion_tokens"}) {
    if (const auto limit = request.find(name)) {
      into.max_tokens = limit->integer(least_max_tokens, largest_count);
    }
  }
  if (const auto stop = request.find("stop")) {
    into.stop_strings = read_stop_strings(*stop);
  }
  if (const auto tokens = request.find("stop_token_ids")) {
    for (const json::field& token : tokens->items(max_stop_tokens)) {
      into.stop_tokens.push_back(static_cast<engine::token_id>(token.integer(0, largest_count)));
    }
  }
  into.ignore_end_tokens = read_flag(request, "ignore_eos");
}

} // namespace

decoded_completion read_shared_fields(const json::field& request, std::uint32_t least_max_tokens) {
  decoded_completion decoded{.model = read_model(request), .stream = read_flag(request, "stream")};
  engine::completion_request& into = decoded.request;
  into.sampling = read_sampling(request);
  read_endings(request, least_max_tokens, into);
  into.skip_special_tokens = read_flag(request, "skip_special_tokens", true);
  if (const auto count = request.find("n")) {
    into.choices_per_prompt = count->integer(1, max_choices);
  }
  if (const auto best_of = request.find("best_of");
      best_of && best_of->integer(0, largest_count) > into.choices_per_prompt) {
    refuse_unbuilt(*best_of, "leave it out or make it equal to 'n'");
  }
  if (const auto priority = request.find("priority")) {
    into.priority = static_cast<std::int32_t>(priority->integer(-max_priority, max_priority));
  }
  if (const auto salt = request.find("cache_salt")) {
    into.cache_scope = read_short_text(*salt, max_cache_salt_bytes);
  }
  if (const auto key = request.find("prompt_cache_key")) {
    into.session = key->type() == json::kind::string ? std::string(key->text()) : key->dump();
  }
  return decoded;
}

decoded_completion read_fields_of_one_choice(const json::field& request) {
  decoded_completion decoded = read_shared_fields(request, 1);
  if (decoded.request.choices_per_prompt > 1) {
    refuse_unbuilt(request.require("n"), "use it with /v1/chat/completions");
  }
  return decoded;
}

std::vector<std::string> read_stop_strings(const json::field& stop) {
  if (stop.type() == json::kind::string) {
    return {read_short_text(stop, max_stop_string_bytes)};
  }
  if (stop.type() != json::kind::array) {
    stop.reject("a string or an array of strings");
  }
  std::vector<std::string> strings;
  for (const json::field& item : stop.items(max_stop_strings)) {
    if (item.type() != json::kind::null) {
      strings.push_back(read_short_text(item, max_stop_string_bytes));
    }
  }
  return strings;
}

std::optional<engine::json_schema> read_format(const std::optional<json::field>& format) {
  const std::optional<json::field> type = format ? format->find("type") : std::nullopt;
  if (!format || !type || type->text() == "text") {
    return std::nullopt;
  }
  if (type->text() != "json_object" && type->text() != "json_schema") {
    type->reject(R"("text", "json_object" or "json_schema")");
  }
  const json::field holder = format->find("json_schema").value_or(*format);
  if (type->text() == "json_object" && !holder.find("schema")) {
    return engine::json_schema{R"({"type":"object"})", format->path()};
  }
  const json::field schema = holder.require("schema");
  return engine::json_schema{schema.dump(), schema.path()};
}

std::optional<std::string> read_model(const json::field& request) {
  const std::optional<json::field> model = request.find("model");
  if (!model || model->text().empty()) {
    return std::nullopt;
  }
  return std::string(model->text());
}

bool read_flag(const json::field& object, std::string_view name, bool otherwise) {
  const std::optional<json::field> flag = object.find(name);
  return flag ? flag->boolean() : otherwise;
}

bool read_include_usage(const json::field& request) {
  const std::optional<json::field> options = request.find("stream_options");
  return options && read_flag(*options, "include_usage");
}

} // namespace troupe::transport::openai
