#include <algorithm>

#include <fmt/core.h>

#include "cluster/routing/endpoint_router.hpp"

// An attempt's time in a line: who goes next, when, and to which replica after all.

namespace troupe::cluster {
namespace {

/// A replica with nothing to do looks into this many lines, and then not again for a while.
constexpr std::size_t lines_looked_into = 4;
constexpr std::chrono::milliseconds look_interval{20};

} // namespace

// It covers whatever the cost model does not know of: other ingresses, guarantees, and a machine
// that is slower than it was.
double endpoint_router::pace(time_point now) const {
  const double prior = terms_.targets.first_token_seconds;
  return prior <= 0 ? 1 : (line_seconds_.at(now) + prior) / (sent_seconds_.at(now) + prior);
}

double endpoint_router::waiting_units(const job& entry) const {
  const auto found = waiting_units_.find(entry.ticket.account.tenant);
  return found == waiting_units_.end() ? 0 : found->second;
}

void endpoint_router::line_up(job& entry, const replica_offer& offer) {
  entry.at = stage::lined_up;
  entry.target = offer.target;
  entry.target->line_up(entry.request, entry.ticket, offer.busy_seconds);
  lines_.insert(entry.target->serial());
  demand_.line_up(entry.decision.expected_price);
  shares_.join(entry.ticket.account);
  waiting_units_[entry.ticket.account.tenant] += entry.decision.expected_price.total();
}

void endpoint_router::leave_line(job& entry) {
  route_target& target = *entry.target;
  target.leave_line(entry.request, entry.ticket);
  shares_.leave(entry.ticket.account);
  demand_.leave_line(entry.decision.expected_price);
  waiting_units_[entry.ticket.account.tenant] -= entry.decision.expected_price.total();
  if (target.line().empty()) {
    lines_.erase(target.serial());
    target.busy_since.reset();
  }
  if (lines_.empty()) {
    waiting_units_.clear();
  }
  entry.at = stage::homeless;
  entry.target = nullptr;
}

void endpoint_router::feed(route_target& target, time_point now) {
  feed_from_line(target, now);
  if (target.line().empty() && !lines_.empty() && now >= target.next_look) {
    take_over(target, now);
  }
}

void endpoint_router::feed_from_line(route_target& target, time_point now) {
  while (const std::optional<attempt_id> next = target.line().next(shares_)) {
    job& entry = jobs_.at(*next);
    if (refuse_if_overdue(entry, now)) {
      continue;
    }
    const replica_choice choice =
        fleet_.reweigh(terms_for(entry, now), target, entry.owns_key, entry.senders);
    const std::optional<time_point> opening = target.opening_for(choice.best().demand, now);
    if (opening != now) {
      if (opening) {
        wake(*opening, target.serial());
      }
      return;
    }
    if (const auto& since = target.busy_since) {
      line_seconds_.add(seconds_between(since->first, now), now);
      sent_seconds_.add(since->second, now);
    }
    target.busy_since = {now, choice.best().busy_seconds};
    leave_line(entry);
    place(entry, choice, now);
  }
}

void endpoint_router::take_over(route_target& target, time_point now) {
  for (std::size_t looked = 0; looked < std::min(lines_looked_into, lines_.size()); ++looked) {
    const auto after = lines_.upper_bound(last_looked_);
    last_looked_ = after == lines_.end() ? *lines_.begin() : *after;
    route_target& other = *fleet_.find(last_looked_);
    for (const attempt_id attempt : other.line().ends()) {
      if (try_take_over(target, jobs_.at(attempt), now)) {
        wake(now + look_interval, target.serial());
        feed_from_line(other, now);
        return;
      }
    }
  }
  target.next_look = now + look_interval;
}

bool endpoint_router::try_take_over(route_target& target, job& entry, time_point now) {
  const offer_terms terms = terms_for(entry, now);
  route_target& first = *entry.target;
  const std::optional<bool> owns_key =
      fleet_.may_replace(terms, target, first, waiting_units(entry));
  if (!owns_key) {
    return false;
  }
  const replica_choice here = fleet_.reweigh(terms, target, *owns_key, std::array{first.serial()});
  if (target.opening_for(here.best().demand, now) != now) {
    return false;
  }
  const replica_offer there = fleet_.reweigh(terms, first, entry.owns_key, entry.senders).best();
  const bool would_be_late = seconds_after(now, there.wait_seconds) > entry.deadline &&
                             here.best().wait_seconds + here.best().prompt_seconds <
                                 there.wait_seconds + there.prompt_seconds;
  if (here.best().score >= there.score && !would_be_late) {
    return false;
  }
  entry.owns_key = *owns_key;
  entry.decision.reason = fmt::format("it had room while the request still waited for {}",
                                      to_string(first.location().replica));
  entry.decision.replicas = {here.best().summary(), there.summary()};
  leave_line(entry);
  fleet_.note(entry.request, target, 0, true, now);
  place(entry, here, now);
  return true;
}

// Outside a flood a late answer costs nobody else anything, and is better than none.
bool endpoint_router::refuse_if_overdue(job& entry, time_point now) {
  if (now <= entry.deadline || !guard_.is_flooded(now)) {
    return false;
  }
  if (entry.is_marginal) {
    first_token_margin_.note(true, now);
  }
  const replica_offer offer =
      fleet_.reweigh(terms_for(entry, now), *entry.target, entry.owns_key, {}).best();
  refuse(entry, offer,
         fmt::format("this request has waited {:.1f} s, and its {} is due within {:.3g} s",
                     seconds_between(entry.arrived_at, now), entry.request.awaited(),
                     terms_.targets.first_token_seconds),
         now);
  return true;
}

void endpoint_router::dissolve_closed_lines(time_point now) {
  bool has_any = false;
  for (const std::uint32_t serial : std::set(lines_)) {
    const route_target& target = *fleet_.find(serial);
    for (const attempt_id attempt : target.line().all()) {
      job& entry = jobs_.at(attempt);
      if (target.serves(entry.request.wishes)) {
        break;
      }
      leave_line(entry);
      make_homeless(entry, now);
      has_any = true;
    }
  }
  if (has_any) {
    rehome(now);
  }
}

} // namespace troupe::cluster
