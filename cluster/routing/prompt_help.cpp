#include "cluster/routing/prompt_help.hpp"

#include <algorithm>
#include <limits>

namespace troupe::cluster {
namespace {

constexpr std::chrono::milliseconds least_patience = std::chrono::seconds(30);
/// Leaves the receiver time to compute before the ingress gives up.
constexpr std::chrono::milliseconds most_patience = std::chrono::minutes(5);

std::chrono::milliseconds patience_for(double expected_seconds) {
  const std::chrono::duration<double> limit(4 * expected_seconds);
  return std::clamp(std::chrono::ceil<std::chrono::milliseconds>(limit), least_patience,
                    most_patience);
}

/// The best prefill replica for a receiver that turns out to have nothing cached.
std::optional<prompt_help> find_fallback(const route_request& request, const route_target& receiver,
                                         std::span<const possible_sender> senders, time_point now) {
  std::vector<possible_sender> prefills;
  for (const auto& [sender, match] : senders) {
    if (sender->is_prefill()) {
      prefills.push_back({sender, {.cached = match.cached}});
    }
  }
  return find_help(request, receiver, {}, prefills, std::numeric_limits<double>::max(), now);
}

} // namespace

std::optional<prompt_help> find_help(const route_request& request, const route_target& receiver,
                                     const prefix_match& own,
                                     std::span<const possible_sender> senders,
                                     double first_token_seconds, time_point now) {
  const std::uint64_t tokens = request.prompt.tokens;
  if (request.prompt.blocks.empty() || request.alone || request.has_source) {
    return std::nullopt;
  }
  std::optional<prompt_help> best;
  double least_cost = 0;
  const auto consider = [&](std::optional<double> cost, const prompt_help& help) {
    if (cost && (!best || *cost < least_cost)) {
      best = help;
      least_cost = *cost;
    }
  };
  for (const auto& [sender, match] : senders) {
    const bool may_compute = sender->is_prefill() && !receiver.is_prefill() &&
                             !request.wishes.is_suspect && !request.has_pictures;
    if (!may_compute && match.ready <= own.cached) {
      continue;
    }
    const std::optional<transfer_way> way = sender->kv().way_to(receiver.kv());
    if (!way || !sender->serves(request.wishes) || sender->is_in_doubt(now)) {
      continue;
    }
    const prompt_standing ours = receiver.kv().standing(own);
    const prompt_standing theirs = sender->kv().standing(match);
    const prompt_costs costs(tokens, ours);
    const std::optional<double> by_prefill =
        may_compute ? costs.by_prefill(theirs, *way) : std::nullopt;
    if (by_prefill && (theirs.queued_tokens == 0 ||
                       *by_prefill <= std::max(first_token_seconds, costs.own_wait()))) {
      consider(by_prefill,
               {sender, engine::transfer_purpose::prefill, way->distance, tokens, *by_prefill});
    }
    if (match.ready > own.cached) {
      consider(costs.by_prefix(theirs, *way),
               {sender, engine::transfer_purpose::prefix, way->distance, theirs.ready_tokens,
                seconds_to_move(theirs.ready_tokens - ours.cached_tokens, *way)});
    }
  }
  return best;
}

prompt_arrangement arrange_prompt(const route_request& request, route_target& receiver,
                                  const std::optional<prompt_help>& help,
                                  std::span<const possible_sender> senders, time_point now) {
  const prompt_outline& prompt = request.prompt;
  // A pull that comes too early costs next to nothing, unless it takes the place of a split. So
  // only the blocks of a split are thought to take time.
  prompt_arrangement result{.ready_at = now};
  if (request.has_source) {
    return result;
  }
  const prompt_standing own = receiver.kv().standing(receiver.kv().match(prompt, now));
  const std::optional<prompt_help> named = !help && own.cached_tokens >= least_split_tokens
                                               ? find_fallback(request, receiver, senders, now)
                                               : help;
  if (named) {
    result.source = {named->sender->kv().name(), named->purpose};
  }
  if (named && named->purpose == engine::transfer_purpose::prefill) {
    kv_outlook& sender = named->sender->kv();
    const prompt_standing theirs = sender.standing(sender.match(prompt, now));
    result.source->least_tokens = static_cast<std::uint32_t>(
        prompt_costs(prompt.tokens, own).least_to_ask(theirs, help.has_value()));
    result.source->patience = theirs.is_timed ? patience_for(named->seconds) : most_patience;
    if (help) {
      result.ready_at = sender.expect_work(prompt, now);
      sender.hold(prompt, result.ready_at);
      sender.release(prompt);
      sender.trim(sender.pool_blocks());
      return result;
    }
  }
  receiver.kv().expect_work(prompt, now);
  return result;
}

} // namespace troupe::cluster
