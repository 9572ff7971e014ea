#include "cluster/routing/replica_offer.hpp"

#include <algorithm>

#include "cluster/cost/prices.hpp"
#include "cluster/routing/policies/catalog.hpp"

namespace troupe::cluster {
namespace {

/// Predictions err, so a request is let in only if it would have its first token in this part of
/// the target.
constexpr double planned_share = 0.8;
/// A prompt so long that it leaves no time to wait is still let in behind a short line, since that
/// is no overload.
constexpr double least_wait_share = 0.25;
/// A second spread over an answer matters less than one before its first token.
constexpr double output_weight = 0.25;

std::uint64_t whole_blocks(std::uint64_t tokens) {
  return (tokens + engine::block_tokens - 1) / engine::block_tokens;
}

token_work outputs_of(const route_request& request) {
  token_work work = output_work(request.prompt.tokens, expected_output(request));
  work.output *= request.sequences;
  work.decode_attention *= request.sequences;
  return work;
}

double line_seconds(const offer_terms& terms, const route_target& target, double busy_seconds) {
  return target.line().empty()
             ? 0
             : terms.pace * target.line().seconds_ahead(terms.ticket, busy_seconds);
}

replica_offer make_job_offer(const offer_terms& terms, route_target& target, bool owns_key) {
  const route_request& request = terms.request;
  const bool is_guaranteed = request.wishes.claim.is_guaranteed();
  const double due = terms.targets.first_token_seconds;
  const work_cost time = target.rates().of(work_of(request, 0));
  const job_demand job{request.prompt.tokens, time.total(), is_guaranteed};
  const double wait = target.jobs().wait_seconds(job) + line_seconds(terms, target, job.seconds);
  const double score = wait + (job.seconds * (1 + target.jobs().occupancy(is_guaranteed)));
  return {.target = &target,
          .owns_key = owns_key,
          .demand = {.is_guaranteed = is_guaranteed,
                     .priority = terms.workers_heed_priority ? request.priority : 0,
                     .job = job},
          .busy_seconds = job.seconds,
          .wait_seconds = wait,
          .prompt_seconds = time.prefill,
          .allowed_wait_seconds = std::max(((planned_share - terms.margin) * due) - time.prefill,
                                           least_wait_share * due),
          .score = score};
}

replica_offer make_sequence_offer(const offer_terms& terms, route_target& target,
                                  const prefix_match& match, bool owns_key,
                                  std::span<const possible_sender> senders) {
  const route_request& request = terms.request;
  const std::uint64_t tokens = request.prompt.tokens;
  const workload& work = target.work();
  const double first_token = terms.targets.first_token_seconds;
  replica_offer offer{
      .target = &target,
      .owns_key = owns_key,
      .cached_tokens = match.cached * engine::block_tokens,
      .help = find_help(request, target, match, senders, planned_share * first_token, terms.now)};

  const std::uint64_t helped = offer.help ? offer.help->tokens : offer.cached_tokens;
  const token_work prompts = request.has_source ? token_work{} : prompts_of(request, helped);
  const std::uint64_t listed = request.prompt.blocks.size();
  const std::uint64_t private_blocks =
      whole_blocks(tokens + request.other_tokens) - listed + request.sequences;
  attempt_demand& demand = offer.demand = {
      .sequences = request.sequences,
      .context = tokens,
      .output = expected_output(request),
      .max_output = request.max_output - std::min(request.max_output, request.output_so_far),
      .prompt_tokens = prompts.uncached_input,
      .prompt_seconds = target.rates().of(prompts).prefill,
      .new_blocks = listed - match.held + private_blocks,
      .private_blocks = private_blocks,
      .is_guaranteed = request.wishes.claim.is_guaranteed(),
      .priority = terms.workers_heed_priority ? request.priority : 0};
  offer.busy_seconds = demand.prompt_seconds + target.rates().of(outputs_of(request)).decode;

  const double line = line_seconds(terms, target, offer.busy_seconds);
  offer.wait_seconds =
      work.holdups_for(demand, target.kv().held_blocks(), terms.now).seconds() + line;
  offer.prompt_seconds = work.prompt_wall_seconds(demand) + (offer.help ? offer.help->seconds : 0);
  offer.allowed_wait_seconds =
      std::max(((planned_share - terms.margin) * first_token) - offer.prompt_seconds,
               least_wait_share * first_token);

  // A second copy of a prefix takes room in a cache, as a cached token does.
  const double copying = cached_price_share * target.rates().uncached_input *
                         static_cast<double>(helped - offer.cached_tokens);
  const double likely = owns_key ? 1 - terms.owner_hit_share : 1;
  const double streams = work.sequences(demand.is_guaranteed);
  const double share = work.step_share(demand);
  const double output = std::max(demand.output, 1U) *
                        (work.step_seconds(demand.is_guaranteed) + share + (streams * share));
  offer.score = offer.wait_seconds + (likely * (offer.prompt_seconds + copying)) +
                (output_weight * ((likely * streams * demand.prompt_seconds) + output));
  return offer;
}

} // namespace

bool replica_offer::is_marginal(const latency_targets& targets) const {
  return !is_late() && wait_seconds > least_wait_share * targets.first_token_seconds;
}

bool replica_offer::beats(const replica_offer& other) const {
  if (is_late() != other.is_late()) {
    return other.is_late();
  }
  if (is_late()) {
    return wait_seconds - allowed_wait_seconds < other.wait_seconds - other.allowed_wait_seconds;
  }
  return score < other.score;
}

bool replica_offer::ties(const replica_offer& other) const {
  constexpr double most_noise = 2;
  // Times of microseconds are measured worse than that, and no client notices them.
  constexpr double negligible_seconds = 0.001;
  const auto standing = [](const replica_offer& offer) {
    return std::tuple(offer.cached_tokens,
                      offer.help ? std::optional(offer.help->distance) : std::nullopt);
  };
  const auto is_idle = [](const replica_offer& offer) {
    return offer.wait_seconds == 0 && offer.target->work().sequences() == 0 &&
           offer.target->jobs().empty();
  };
  return score == other.score ||
         (is_idle(*this) && is_idle(other) && standing(*this) == standing(other) &&
          std::max(score, other.score) <
              (most_noise * std::min(score, other.score)) + negligible_seconds);
}

weighed_replica replica_offer::summary() const {
  const workload& work = target->work();
  return {
      .location = target->location(),
      .cached_tokens = cached_tokens,
      .wait_seconds = wait_seconds,
      .prompt_seconds = prompt_seconds,
      .score = score,
      .streams = static_cast<std::uint32_t>(demand.job ? static_cast<double>(target->jobs().count())
                                                       : work.sequences()),
      .free_kv_blocks = static_cast<std::uint32_t>(work.free_blocks(target->kv().held_blocks())),
      .owns_key = owns_key};
}

std::uint32_t expected_output(const route_request& request) {
  const std::uint32_t expected = request.wishes.claim.expected_output_tokens;
  const std::uint32_t made = request.output_so_far;
  const std::uint32_t rest = std::max(expected - std::min(expected, made), expected / 2);
  return std::min(std::max(rest, 1U), request.max_output - std::min(request.max_output, made));
}

// Its other prompts are taken to be uncached, and as long as the first.
token_work prompts_of(const route_request& request, std::uint64_t cached_tokens) {
  const std::uint64_t tokens = request.prompt.tokens;
  token_work work = prompt_work(tokens, std::min(cached_tokens, tokens));
  work.uncached_input += request.other_tokens;
  work.prefill_attention += static_cast<double>(request.other_tokens * tokens) / 2;
  return work;
}

token_work work_of(const route_request& request, std::uint64_t cached_tokens) {
  token_work work = prompts_of(request, cached_tokens);
  work += outputs_of(request);
  return work;
}

replica_offer make_offer(const offer_terms& terms, route_target& target, const prefix_match& match,
                         bool owns_key, std::span<const possible_sender> senders) {
  replica_offer offer = terms.request.is_job
                            ? make_job_offer(terms, target, owns_key)
                            : make_sequence_offer(terms, target, match, owns_key, senders);
  for (score_policy* policy : score_policies) {
    offer.score = policy(terms.request, offer);
  }
  return offer;
}

} // namespace troupe::cluster
