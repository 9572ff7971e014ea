#include "cluster/routing/endpoint_router.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "cluster/cost/prices.hpp"

// An attempt's life: how it arrives, what it is charged, and how it ends. How it gets a replica is
// in endpoint_choices.cpp, and its time in a line in endpoint_lines.cpp.

namespace troupe::cluster {
namespace {

/// From suggesting a move until the next suggestion for the same attempt.
constexpr std::chrono::seconds move_retry{2};
/// Each look at the homeless goes through all of them, so those that are due close together share
/// one.
constexpr std::chrono::milliseconds least_between_looks{100};

} // namespace

void endpoint_router::follow(std::span<const sighted_replica> replicas, const endpoint_terms& terms,
                             const router_place& place, bool is_shared, time_point now) {
  count_until(now);
  terms_ = terms;
  is_shared_ = is_shared;
  fleet_.follow(replicas, terms, place, now);
  dissolve_closed_lines(now);
  rehome(now);
  if (!lines_.empty()) {
    for (auto& [location, target] : fleet_.targets()) {
      for (const attempt_id attempt : target.line().ends()) {
        refuse_if_overdue(jobs_.at(attempt), now);
      }
      feed(target, now);
    }
  }
  suggest_moves(now);
}

void endpoint_router::route(route_request request, time_point now) {
  count_until(now);
  demand_.arrive();
  const attempt_id attempt = request.attempt;
  const request_claim& claim = request.wishes.claim;
  line_ticket ticket{{!claim.is_guaranteed(), claim.tenant}, request.priority, ++arrivals_};
  job& entry =
      jobs_.emplace(attempt, job{std::move(request), std::move(ticket), now}).first->second;
  if (assign(entry, true, now) || switch_revision(entry, now)) {
    return;
  }
  const route_wishes& wishes = entry.request.wishes;
  const auto waiting = homeless_counts_.find(entry.ticket.account);
  if (wishes.leaves) {
    fail(entry, {attempt, dispatch_failure::no_replica, "no replica can take the stream over"},
         now);
  } else if (!wishes.is_resumed && waiting != homeless_counts_.end() &&
             waiting->second >= limits_.queue_length) {
    // A resumed request was let in once already, and its client cannot repeat it.
    fail(entry,
         {attempt, dispatch_failure::queue_full,
          fmt::format("no replica of {} is ready, and the limit of {} waiting requests is reached; "
                      "try again shortly",
                      endpoint_, limits_.queue_length)},
         now);
  } else {
    make_homeless(entry, now);
  }
}

void endpoint_router::progress(std::span<const attempt_progress> news, time_point now) {
  count_until(now);
  std::vector<route_target*> targets;
  work_cost used;
  for (const attempt_progress& each : news) {
    job& entry = jobs_.at(each.attempt);
    if (entry.at != stage::placed || entry.request.is_job) {
      continue;
    }
    if (std::exchange(entry.is_marginal, false)) {
      first_token_margin_.note(
          seconds_between(entry.arrived_at, now) > terms_.targets.first_token_seconds, now);
    }
    const route_request& request = entry.request;
    token_work work =
        output_work(request.prompt.tokens + (entry.output / request.sequences), each.tokens);
    if (entry.used == 0 && !request.has_source) {
      const std::uint64_t tokens = request.prompt.tokens;
      const std::uint64_t cached = std::min<std::uint64_t>(each.cached_tokens.value_or(0), tokens);
      work += prompts_of(request, cached);
      if (const std::uint64_t known = entry.expected_cached_tokens; entry.owns_key) {
        unknown_tokens_.add(static_cast<double>(tokens - known), now);
        surprising_tokens_.add(static_cast<double>(cached - std::min(cached, known)), now);
      }
    }
    const work_cost price = terms_.prices.of(work);
    used += price;
    entry.output += each.tokens;
    entry.used += price.total();
    charge(entry, std::max(entry.charged, entry.used));
    entry.target->work().progress(each, now);
    if (std::ranges::count(targets, entry.target) == 0) {
      targets.push_back(entry.target);
    }
  }
  demand_.use(used);
  prefill_units_.add(used.prefill, now);
  decode_units_.add(used.decode, now);
  for (route_target* target : targets) {
    target->work().recount();
    feed(*target, now);
  }
}

void endpoint_router::finish(attempt_id attempt, time_point now) {
  const job& entry = jobs_.at(attempt);
  // During a pause it may be older news than the loss, and attempts may be waiting for its end.
  if (entry.at == stage::placed && !entry.target->paused_until()) {
    entry.target->trust();
  }
  // A job tells of no progress, so it counts at its predicted price.
  if (entry.at == stage::placed && entry.request.is_job) {
    const work_cost price = terms_.prices.of(work_of(entry.request, 0));
    demand_.use(price);
    prefill_units_.add(price.prefill, now);
    decode_units_.add(price.decode, now);
    // One that generates has had its first output long before.
    if (entry.is_marginal && entry.request.max_output == 0) {
      first_token_margin_.note(
          seconds_between(entry.arrived_at, now) > terms_.targets.first_token_seconds, now);
    }
  }
  cancel(attempt, now);
}

void endpoint_router::cancel(attempt_id attempt, time_point now) {
  count_until(now);
  if (route_target* target = remove(jobs_.at(attempt), now)) {
    feed(*target, now);
  }
}

replica_location endpoint_router::lose(attempt_id attempt, dispatch_failure reason,
                                       const std::string& detail, time_point now) {
  job& entry = jobs_.at(attempt);
  replica_location location = entry.target->location();
  fail(entry, {attempt, reason, detail}, now);
  return location;
}

void endpoint_router::shun(const replica_location& failed, loss_kind kind, time_point now) {
  for (auto& [location, target] : fleet_.targets()) {
    if (kind == loss_kind::node ? location.node == failed.node : location == failed) {
      target.shun(now);
      wake(*target.paused_until(), target.serial());
    }
  }
  dissolve_closed_lines(now);
}

void endpoint_router::lose_all(const std::string& detail, time_point now) {
  std::vector<attempt_id> placed;
  for (const auto& [attempt, entry] : jobs_) {
    if (entry.at == stage::placed) {
      placed.push_back(attempt);
    }
  }
  for (const attempt_id attempt : placed) {
    lose(attempt, dispatch_failure::replica_lost, detail, now);
  }
  fleet_.follow({}, terms_, {}, now);
  dissolve_closed_lines(now);
}

void endpoint_router::measure(time_point now) {
  count_until(now);
  demand_.close(!jobs_.empty(), !lines_.empty(), now);
}

void endpoint_router::expire(time_point now) {
  if (alarms_.empty() || alarms_.begin()->first > now) {
    return;
  }
  count_until(now);
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    if (route_target* target = fleet_.find(alarms_.extract(alarms_.begin()).value().second)) {
      target->end_pause_if_due(now);
      feed(*target, now);
    }
  }
  rehome(now);
  time_point first_due = time_point::max();
  for (const auto& [turn, attempt] : homeless_) {
    first_due = std::min(first_due, jobs_.at(attempt).deadline);
  }
  if (!homeless_.empty()) {
    wake(std::max(first_due, now + least_between_looks), 0);
  }
}

std::optional<time_point> endpoint_router::next_deadline() const {
  return alarms_.empty() ? std::nullopt : std::optional(alarms_.begin()->first);
}

bool endpoint_router::is_placed(attempt_id attempt) const {
  return jobs_.at(attempt).at == stage::placed;
}

// Rounded, so that a status stops changing once the traffic has.
endpoint_use endpoint_router::use(time_point now) const {
  const auto per_minute = [&](const fading_sum& units) {
    return std::round(units.per_second(now) * 60 * 100) / 100;
  };
  endpoint_use result{endpoint_, per_minute(prefill_units_), per_minute(decode_units_)};
  result.demand = demand_.last();
  result.homeless = static_cast<std::uint32_t>(homeless_.size());
  for (const std::uint32_t serial : lines_) {
    const route_target& target = *fleet_.find(serial);
    const auto& [replica, node] = target.location();
    result.lines.push_back({replica.index, node, target.sequences_in_line()});
  }
  return result;
}

void endpoint_router::fail(job& entry, fail_attempt failure, time_point now) {
  effects_.emplace_back(std::move(failure));
  remove(entry, now);
}

route_target* endpoint_router::remove(job& entry, time_point now) {
  route_target* target = entry.target;
  switch (entry.at) {
    case stage::homeless:
      leave_homeless(entry);
      break;
    case stage::lined_up:
      leave_line(entry);
      break;
    case stage::placed:
      target->release(entry.request, now);
      --placed_;
      // One that ends before any output may have used all that was expected of its prompt.
      charge(entry, entry.used > 0 ? entry.used : entry.charged);
      break;
  }
  jobs_.erase(attempt_id(entry.request.attempt));
  return target;
}

void endpoint_router::charge(job& entry, double units) {
  if (const double more = units - std::exchange(entry.charged, units); more != 0) {
    const request_claim& claim = entry.request.wishes.claim;
    shares_.charge(entry.ticket.account,
                   more / (claim.is_guaranteed() ? claim.guaranteed_units_per_minute : 1));
  }
}

void endpoint_router::suggest_moves(time_point now) {
  const auto sheds = [](const auto& each) {
    return each.second.sheds_streams() && each.second.has_attempts();
  };
  if (std::ranges::none_of(fleet_.targets(), sheds)) {
    return;
  }
  std::map<replica_location, std::size_t> first_suggestions;
  for (auto& [attempt, entry] : jobs_) {
    const auto could_take = [from = entry.target](const auto& each) {
      return fleet::can_succeed(each.second, *from);
    };
    const bool is_due = !entry.suggested_at || now >= *entry.suggested_at + move_retry;
    if (entry.at == stage::placed && entry.target->sheds_streams() && !entry.request.alone &&
        !entry.request.is_job && is_due && std::ranges::any_of(fleet_.targets(), could_take)) {
      if (!std::exchange(entry.suggested_at, now)) {
        ++first_suggestions[entry.target->location()];
      }
      effects_.emplace_back(suggest_move{attempt, entry.target->location()});
    }
  }
  for (const auto& [location, count] : first_suggestions) {
    const std::string replica = to_string(location.replica);
    const bool is_prefill = fleet_.targets().at(location).is_prefill();
    effects_.emplace_back(event{"requests_moving", replica,
                                fmt::format("{} {} replica {} with {} KV blocks, as it {}", count,
                                            count == 1 ? "request leaves" : "requests leave",
                                            replica, count == 1 ? "its" : "their",
                                            is_prefill ? "is a prefill replica" : "is draining")});
  }
}

void endpoint_router::wake(time_point when, std::uint32_t serial) {
  alarms_.emplace(when, serial);
}

} // namespace troupe::cluster
