#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "cluster/cost/prices.hpp"
#include "cluster/routing/endpoint_router.hpp"

// How an attempt gets a replica, waits for there to be one, or is refused.

namespace troupe::cluster {
namespace {

bool skips_lines(const route_request& request) {
  return request.wishes.is_resumed || request.wishes.leaves || request.wishes.joins ||
         request.alone;
}

std::string reason_for(const route_request& request, const replica_choice& choice) {
  const replica_offer& best = choice.best();
  if (request.wishes.leaves || request.wishes.joins) {
    return "the stream moves here with its blocks";
  }
  if (choice.is_abroad) {
    return "the ingress's own region is full or has no replica";
  }
  if (choice.offers.size() == 1) {
    return "no other replica was as fit";
  }
  const replica_offer& next = choice.offers[1];
  if (next.is_late() && !best.is_late()) {
    return fmt::format("no other replica would give the {} in time", request.awaited());
  }
  if (best.cached_tokens > next.cached_tokens) {
    return "it has the most of the prompt cached, and room for it";
  }
  if (best.owns_key != next.owns_key) {
    return best.owns_key ? "it owns the request's key, and has room for it"
                         : "the owner of the request's key would cost more";
  }
  return best.ties(next) ? "it was its turn among equals" : "it has the lowest predicted cost";
}

} // namespace

offer_terms endpoint_router::terms_for(const job& entry, time_point now) const {
  constexpr double tokens_to_be_sure = 4096;
  return {
      .request = entry.request,
      .ticket = entry.ticket,
      .targets = terms_.targets,
      .pace = pace(now),
      .margin = first_token_margin_.share(now),
      .owner_hit_share = surprising_tokens_.at(now) / (unknown_tokens_.at(now) + tokens_to_be_sure),
      .workers_heed_priority = !is_shared_,
      .now = now};
}

bool endpoint_router::assign(job& entry, bool is_new, time_point now) {
  route_request& request = entry.request;
  request.wishes.revision = fleet_.revision_for(request.wishes);
  const double uncached_price = terms_.prices.of(work_of(request, 0)).total();
  const std::optional<replica_choice> choice =
      fleet_.choose(terms_for(entry, now), waiting_units(entry) + uncached_price);
  if (!choice) {
    return false;
  }
  const replica_offer& best = choice->best();
  route_target& target = *best.target;
  entry.decision = {.reason = reason_for(request, *choice),
                    .expected_price = terms_.prices.of(work_of(request, best.cached_tokens)),
                    .targets = terms_.targets,
                    .subset = choice->subset};
  for (const replica_offer& offer : choice->offers) {
    entry.decision.replicas.push_back(offer.summary());
  }
  entry.owns_key = best.owns_key;

  const double first_token = terms_.targets.first_token_seconds;
  const bool may_refuse = is_new && !skips_lines(request);
  const bool is_late = best.is_late() && entry.ticket.account.is_best_effort;
  const bool is_crowd = may_refuse && is_late && !terms_.is_wait_stated &&
                        best.wait_seconds < static_cast<double>(limits_.patience.count()) &&
                        guard_.is_in_crowd(jobs_.size() - 1, first_token, now);
  const bool is_full = target.line().length(entry.ticket.account) >= limits_.line_length;
  const bool is_refused = may_refuse && (is_full || (is_late && !is_crowd));
  fleet_.note(request, target, may_refuse ? entry.decision.expected_price.total() : 0, !is_refused,
              now);
  if (is_refused) {
    refuse(entry, best,
           is_full ? fmt::format("{} requests wait for each replica already, which is the limit",
                                 limits_.line_length)
                   : fmt::format("this request would wait {:.1f} s, and its {} is due "
                                 "within {:.3g} s",
                                 best.wait_seconds, request.awaited(), first_token),
           now);
    return true;
  }
  entry.is_marginal =
      may_refuse && entry.ticket.account.is_best_effort && best.is_marginal(terms_.targets);
  if (skips_lines(request) ||
      (target.line().empty() && target.opening_for(best.demand, now) == now)) {
    place(entry, *choice, now);
    return true;
  }
  entry.senders.clear();
  for (const possible_sender& sender : choice->senders) {
    entry.senders.push_back(sender.target->serial());
  }
  // Only what was promised a first token in time is given up when that can no longer be.
  entry.deadline =
      may_refuse && !best.is_late() && entry.ticket.account.is_best_effort
          ? seconds_after(now, std::max(first_token - best.prompt_seconds, first_token / 2))
          : time_point::max();
  line_up(entry, best);
  feed_from_line(target, now);
  return true;
}

// Its input was read for one model, so only its ingress can take it to another. But any revision of
// the same model will do for a request that has had no output, once its own is gone.
bool endpoint_router::switch_revision(job& entry, time_point now) {
  route_wishes& wishes = entry.request.wishes;
  if (wishes.revision == 0 || wishes.leaves || !fleet_.has_other_revision(wishes)) {
    return false;
  }
  if (wishes.can_switch) {
    fail(entry,
         {entry.request.attempt, dispatch_failure::no_replica,
          fmt::format("no replica of revision {} of {} is ready", wishes.revision, endpoint_)},
         now);
    return true;
  }
  if (entry.request.output_so_far == 0 && !prospects_.revisions.contains(wishes.revision)) {
    wishes.revision = 0;
    wake(now, 0);
  }
  return false;
}

void endpoint_router::make_homeless(job& entry, time_point now) {
  entry.at = stage::homeless;
  entry.target = nullptr;
  entry.deadline = now + limits_.patience;
  // One alarm serves all: none is due before those that already wait, and `expire` sets the next.
  if (homeless_.empty()) {
    wake(entry.deadline, 0);
  }
  homeless_.emplace(entry.homeless_turn(), entry.request.attempt);
  ++homeless_counts_[entry.ticket.account];
}

void endpoint_router::leave_homeless(const job& entry) {
  if (homeless_.erase(entry.homeless_turn()) > 0 && --homeless_counts_[entry.ticket.account] == 0) {
    homeless_counts_.erase(entry.ticket.account);
  }
}

void endpoint_router::rehome(time_point now) {
  // Those of one model stand or fall together, but for streams that have begun.
  std::set<std::pair<std::string, std::uint64_t>> unserved;
  for (auto next = homeless_.begin(); next != homeless_.end();) {
    job& entry = jobs_.at((next++)->second);
    const route_wishes& wishes = entry.request.wishes;
    if ((wishes.joins || wishes.is_resumed ||
         !unserved.contains({wishes.model, wishes.revision})) &&
        assign(entry, false, now)) {
      leave_homeless(entry);
      continue;
    }
    unserved.emplace(wishes.model, wishes.revision);
    if (switch_revision(entry, now)) {
      continue;
    }
    if (prospects_.is_waking) {
      entry.deadline = now + limits_.patience;
    } else if (entry.deadline <= now) {
      fail(entry,
           {entry.request.attempt, dispatch_failure::no_replica,
            fmt::format("no replica of {} became ready within {} s; /admin/v1/replicas says why",
                        endpoint_, limits_.patience.count())},
           now);
    }
  }
}

void endpoint_router::place(job& entry, const replica_choice& choice, time_point now) {
  const replica_offer& offer = choice.best();
  const route_request& request = entry.request;
  route_target& target = *offer.target;
  prompt_arrangement prompt = arrange_prompt(request, target, offer.help, choice.senders, now);
  target.take(request, offer.demand, prompt.ready_at, ++turns_, now);
  entry.at = stage::placed;
  ++placed_;
  entry.target = &target;
  entry.expected_cached_tokens = offer.help ? offer.help->tokens : offer.cached_tokens;
  entry.decision.queued_seconds = seconds_between(entry.arrived_at, now);
  charge(entry, entry.decision.expected_price.total());
  effects_.emplace_back(place_attempt{request.attempt, target.location(), std::move(prompt.source),
                                      offer.demand.is_guaranteed, offer.demand.priority,
                                      std::move(entry.decision)});
  if (request.alone) {
    const std::string replica = to_string(target.location().replica);
    effects_.emplace_back(
        event{"request_isolated", replica,
              fmt::format("request {:016x} has been present at repeated crashes, and runs alone on "
                          "replica {}",
                          static_cast<std::uint64_t>(request.attempt.request), replica)});
  }
}

void endpoint_router::refuse(job& entry, const replica_offer& offer, const std::string& reason,
                             time_point now) {
  if (!guard_.is_flooded(now)) {
    effects_.emplace_back(
        event{"endpoint_overloaded", endpoint_,
              fmt::format("{} has begun to refuse requests: for request {:016x}, {}", endpoint_,
                          static_cast<std::uint64_t>(entry.request.attempt.request), reason)});
  }
  const std::chrono::milliseconds retry_after = guard_.refuse(
      entry.ticket.account.tenant, std::max(offer.wait_seconds - offer.allowed_wait_seconds, 0.0),
      pace(now) * offer.busy_seconds / std::max(entry.decision.subset, 1U),
      terms_.targets.first_token_seconds, now);
  demand_.refuse(entry.decision.expected_price);
  entry.decision.reason = reason;
  entry.decision.queued_seconds = seconds_between(entry.arrived_at, now);
  fail(entry,
       {entry.request.attempt, dispatch_failure::queue_full,
        fmt::format("The endpoint {} is overloaded: {}. Try again in {} s.", endpoint_, reason,
                    std::max<std::int64_t>(
                        std::chrono::ceil<std::chrono::seconds>(retry_after).count(), 1)),
        retry_after, std::move(entry.decision)},
       now);
}

} // namespace troupe::cluster
