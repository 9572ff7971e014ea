#include "tools/bench/prompts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <random>
#include <string_view>

#include "transport/console/status_line.hpp"

namespace troupe::tools {
namespace {

using nlohmann::json;

// After a space, each is one token in the common vocabularies.
constexpr auto words = std::to_array<std::string_view>(
    {"time",  "year",  "way",   "day",   "man",    "world", "life",  "hand",  "part", "child",
     "eye",   "place", "work",  "week",  "case",   "point", "home",  "water", "room", "area",
     "money", "story", "fact",  "month", "book",   "job",   "word",  "side",  "kind", "head",
     "house", "power", "game",  "line",  "end",    "law",   "car",   "city",  "name", "team",
     "idea",  "body",  "back",  "face",  "level",  "door",  "art",   "war",   "good", "new",
     "first", "last",  "long",  "great", "little", "old",   "right", "big",   "high", "small",
     "large", "next",  "early", "young"});

enum class stream_kind : std::uint32_t { shared_block, own_tokens };

/// Appends numbers below `choices` until `prompt` has `size` of them.
void extend(std::vector<std::uint32_t>& prompt, std::size_t size, std::uint32_t choices,
            std::uint64_t seed, stream_kind kind, std::uint64_t stream) {
  // A seed sequence keeps only the low 32 bits of each value.
  std::seed_seq key{seed, seed >> 32U, static_cast<std::uint64_t>(kind), stream, stream >> 32U};
  std::mt19937 random(key);
  while (prompt.size() < size) {
    prompt.push_back(static_cast<std::uint32_t>(random() % choices));
  }
}

json draw_token_ids(const request_options& options, const trace& workload, std::size_t index,
                    std::uint64_t seed) {
  auto ids = draw_prompt(workload, index, seed, options.highest_token - options.lowest_token + 1);
  for (auto& id : ids) {
    id += options.lowest_token;
  }
  return ids;
}

std::string draw_text(const trace& workload, std::size_t index, std::uint64_t seed) {
  std::string text;
  for (const std::uint32_t word : draw_prompt(workload, index, seed, words.size())) {
    text += text.empty() ? "" : " ";
    text += words[word];
  }
  return text;
}

} // namespace

std::vector<std::uint32_t> draw_prompt(const trace& workload, std::size_t index, std::uint64_t seed,
                                       std::uint32_t choices) {
  const trace_request& request = workload.requests[index];
  const std::size_t size = request.input_tokens;
  std::vector<std::uint32_t> prompt;
  prompt.reserve(size);
  for (std::size_t block = 0; block < request.block_ids.size() && prompt.size() < size; ++block) {
    const auto end =
        static_cast<std::size_t>(static_cast<double>(block + 1) * workload.block_tokens);
    extend(prompt, std::min(end, size), choices, seed, stream_kind::shared_block,
           request.block_ids[block]);
  }
  extend(prompt, size, choices, seed, stream_kind::own_tokens, index);
  return prompt;
}

std::string request_body(const request_options& options, const trace& workload, std::size_t index,
                         std::uint64_t seed) {
  json body;
  body["model"] = options.model;
  body["max_tokens"] = workload.requests[index].output_tokens;
  body["ignore_eos"] = true;
  body["temperature"] = 0;
  body["stream"] = true;
  body["stream_options"]["include_usage"] = true;
  switch (options.prompts) {
    case prompt_kind::ids:
      body["prompt"] = draw_token_ids(options, workload, index, seed);
      break;
    case prompt_kind::text:
      body["prompt"] = draw_text(workload, index, seed);
      break;
    case prompt_kind::chat:
      body["messages"][0]["role"] = "user";
      body["messages"][0]["content"] = draw_text(workload, index, seed);
      break;
  }
  const json extra = json::parse(options.extra_body, nullptr, /*allow_exceptions=*/false);
  if (!extra.is_object()) {
    throw usage_error(
        fmt::format(R"(--extra-body is '{}', but must be a JSON object such as {{"top_k": 40}})",
                    transport::printable(options.extra_body, 60)));
  }
  body.merge_patch(extra);
  return body.dump(-1, ' ', false, json::error_handler_t::replace);
}

} // namespace troupe::tools
