#include "engine/batching/limits.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "engine/batching/block_pool.hpp"

namespace troupe::engine {
namespace {

std::optional<std::string> find_size_fault(const sequence_request& request,
                                           const scheduler_limits& limits) {
  if (request.prompt.empty()) {
    return "the prompt has 0 tokens, and needs at least 1";
  }
  const auto output = std::max<std::size_t>(request.max_tokens, request.generated.size());
  const auto total = request.prompt.size() + output;
  const auto too_long = [&](const std::string& limit) {
    return fmt::format(
        "{} tokens of prompt and {} of output make {}, but {}; shorten the prompt or lower "
        "max_tokens",
        request.prompt.size(), output, total, limit);
  };
  if (total > limits.max_context) {
    return too_long(fmt::format("the context holds {}", limits.max_context));
  }
  if (blocks_for(total) > limits.kv_blocks) {
    return too_long(
        fmt::format("the KV pool holds {}", std::size_t{limits.kv_blocks} * block_tokens));
  }
  return std::nullopt;
}

std::optional<std::string> find_token_fault(const sequence_request& request,
                                            std::uint32_t vocabulary_size) {
  const auto unknown = [&](token_id token) {
    return token < 0 || std::cmp_greater_equal(token, vocabulary_size);
  };
  const auto fault = [&](std::string_view field, token_id token) {
    return fmt::format("{} has the token id {}, but this model's ids run from 0 to {}", field,
                       token, vocabulary_size - 1);
  };
  for (const auto token : request.prompt) {
    if (unknown(token) && (request.picture_rows.empty() || !is_picture_token(token))) {
      return fault("the prompt", token);
    }
  }
  for (const auto token : request.generated) {
    if (unknown(token)) {
      return fault("the output so far", token);
    }
  }
  for (const auto& biased : request.sampling.logit_bias) {
    if (unknown(biased.token)) {
      return fault("logit_bias", biased.token);
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_picture_fault(const sequence_request& request,
                                              std::uint32_t row_bytes) {
  if (request.picture_rows.empty()) {
    return std::nullopt;
  }
  if (request.score_prompt) {
    return "a prompt with pictures cannot be scored";
  }
  const auto tokens =
      static_cast<std::size_t>(std::ranges::count_if(request.prompt, is_picture_token));
  if (request.picture_rows.size() != tokens * row_bytes) {
    return fmt::format("its {} picture tokens come with {} bytes, but this model takes {} for each",
                       tokens, request.picture_rows.size(), row_bytes);
  }
  return std::nullopt;
}

} // namespace

scheduler_limits limits_for(const replica_facts& facts, std::uint32_t step_tokens) {
  constexpr std::uint32_t max_waiting = 4096;
  return {
      .vocabulary_size = facts.vocabulary_size,
      .max_context = facts.max_context,
      .kv_blocks = facts.kv_blocks,
      .step_tokens = step_tokens,
      // However many streams run, half of each step is left for prompts.
      .max_running = step_tokens / 2,
      .max_waiting = max_waiting,
      .picture_row_bytes = facts.picture_row_bytes,
  };
}

std::optional<std::string> find_fault(const sequence_request& request,
                                      const scheduler_limits& limits) {
  if (auto fault = find_size_fault(request, limits)) {
    return fault;
  }
  if (auto fault = find_picture_fault(request, limits.picture_row_bytes)) {
    return fault;
  }
  return find_token_fault(request, limits.vocabulary_size);
}

} // namespace troupe::engine
