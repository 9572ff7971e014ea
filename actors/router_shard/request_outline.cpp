#include "actors/router_shard/request_outline.hpp"

#include <algorithm>
#include <utility>

#include "engine/batching/block_pool.hpp"

namespace troupe::actors {
namespace {

std::size_t tokens_in(const engine::sequence_request& sequence) {
  return sequence.job ? sequence.job->size : sequence.prompt.size() + sequence.generated.size();
}

/// The same on every node.
std::optional<cluster::shard_key> key_of(const cluster::request_claim& claim,
                                         const engine::sequence_request& sequence) {
  if (!claim.session.empty()) {
    return cluster::shard_key{engine::hash_block(std::as_bytes(std::span(claim.session)), 0)};
  }
  if (sequence.job && sequence.job->affinity) {
    // Tenants share no prefix, so they need not share its owner.
    return cluster::shard_key{
        engine::hash_block(std::as_bytes(std::span(claim.tenant)), *sequence.job->affinity)};
  }
  // A prompt of less than a block leaves nothing in a cache to come back to.
  if (sequence.prompt.size() < engine::block_tokens) {
    return std::nullopt;
  }
  const auto start = std::span(sequence.prompt).first(engine::block_tokens);
  return cluster::shard_key{engine::block_hashes({sequence.cache_scope, start}).front()};
}

} // namespace

cluster::route_request outline_request(cluster::attempt_id attempt, std::string endpoint,
                                       std::span<const engine::sequence_request> sequences,
                                       cluster::route_wishes wishes, std::string_view salt) {
  const engine::sequence_request& longest = *std::ranges::max_element(sequences, {}, tokens_in);
  cluster::route_request request{
      .attempt = attempt,
      .endpoint = std::move(endpoint),
      .wishes = std::move(wishes),
      .sequences = static_cast<std::uint32_t>(sequences.size()),
      .prompt = {.tokens = tokens_in(longest)},
      .has_source = longest.source.has_value(),
      .output_so_far = static_cast<std::uint32_t>(longest.generated.size()),
      .max_output = longest.max_tokens,
      .priority = longest.priority,
      .is_job = longest.job.has_value(),
      .has_pictures = !longest.picture_rows.empty()};
  // The choices of one prompt come together, and share its blocks.
  const engine::sequence_request* previous = nullptr;
  for (const engine::sequence_request& sequence : sequences) {
    const bool is_shared = previous != nullptr && previous->prompt == sequence.prompt;
    request.other_tokens += is_shared ? sequence.generated.size() : tokens_in(sequence);
    previous = &sequence;
  }
  request.other_tokens -= std::min(request.other_tokens, request.prompt.tokens);
  // Scores need the logits of every position, which no block holds.
  if (!longest.score_prompt && !longest.job) {
    std::vector<engine::token_id> tokens = longest.prompt;
    tokens.insert(tokens.end(), longest.generated.begin(), longest.generated.end());
    request.prompt.blocks = engine::block_hashes({std::string(salt) + longest.cache_scope, tokens});
  }
  request.key = key_of(request.wishes.claim, longest);
  return request;
}

void prepare_sequences(const cluster::place_attempt& placement,
                       std::span<engine::sequence_request> sequences) {
  for (engine::sequence_request& sequence : sequences) {
    sequence.is_guaranteed = placement.is_guaranteed;
    sequence.priority = placement.priority;
    if (placement.source) {
      sequence.source = placement.source;
    }
  }
}

} // namespace troupe::actors
