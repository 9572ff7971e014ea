#include "cluster/metering/allowance.hpp"

#include <algorithm>

namespace troupe::cluster {
namespace {

using real_minutes = std::chrono::duration<double, std::ratio<60>>;

/// Of the depth. Without it, rounding could refuse the last request that fits.
constexpr double rounding_slack = 1e-9;

} // namespace

void allowance::advance(time_point now) {
  if (now <= as_of_) {
    return;
  }
  const double leak = per_minute_ * real_minutes(now - as_of_).count();
  as_of_ = now;
  const double before = content();
  const double kept = before > 0 ? std::max(0.0, 1 - (share() * leak / before)) : 0;
  own_ *= kept;
  for (auto& [name, part] : peers_) {
    part.used = part.standing == peer_standing::silent
                    ? std::max(0.0, part.used - (part.share * leak))
                    : part.used * kept;
  }
}

double allowance::room() const {
  return depth() - content();
}

duration allowance::time_to_fit(double amount) const {
  constexpr real_minutes longest = std::chrono::days(365);
  const auto wait_with = [&](double deep) {
    const double excess = content() + std::min(amount, deep) - deep;
    if (deep <= rounding_slack * per_minute_) {
      return longest;
    }
    return excess <= rounding_slack * deep ? real_minutes(0)
                                           : std::min(real_minutes(excess / deep), longest);
  };
  // A share that is less than equal does not outlast the lease.
  return std::chrono::ceil<duration>(std::min<real_minutes>(
      wait_with(depth()), lease_term + wait_with(equal_share() * per_minute_)));
}

bool allowance::is_within_lease(double amount) const {
  return unconfirmed_.empty() || unconfirmed() + amount <= lease();
}

bool allowance::needs_renewal() const {
  constexpr double spent_part = 0.25;
  return !unconfirmed_.empty() && unconfirmed() >= spent_part * lease();
}

void allowance::spend(double amount) {
  own_ = std::max(0.0, own_ + amount);
  if (count_of(peer_standing::in_touch) == 0) {
    return;
  }
  if (unconfirmed_.empty() || unconfirmed_.back().stamp != time_point::max()) {
    unconfirmed_.emplace_back();
  }
  // A refund undoes only what no report has told of yet.
  unconfirmed_.back().amount += amount;
  if (unconfirmed_.back().amount <= 0) {
    unconfirmed_.pop_back();
  }
}

void allowance::mark_reported(time_point stamp) {
  if (!unconfirmed_.empty()) {
    unconfirmed_.back().stamp = std::min(unconfirmed_.back().stamp, stamp);
  }
}

void allowance::confirm(time_point stamp) {
  while (!unconfirmed_.empty() && unconfirmed_.front().stamp <= stamp) {
    unconfirmed_.pop_front();
  }
}

void allowance::inherit(const std::string& peer) {
  peer_part& part = peers_.at(peer);
  own_ += part.used / static_cast<double>(peers_.size());
  part.used = 0;
}

void allowance::set_standing(const std::string& peer, peer_standing standing) {
  peer_part& part = peers_.at(peer);
  if (standing != peer_standing::silent) {
    part.share = 0;
  } else if (part.standing == peer_standing::in_touch) {
    // As the peer reckons it, which has not heard of what is unconfirmed.
    const double whole = std::max(depth(), content() - unconfirmed());
    part.share = whole > 0 ? share() * std::min(1.0, (part.used + lease()) / whole) : 0;
  }
  part.standing = standing;
}

void allowance::claim_equal_share() {
  if (share() >= equal_share()) {
    return;
  }
  const double kept = (1 - equal_share()) / (1 - share());
  for (auto& [name, part] : peers_) {
    part.share *= kept;
  }
}

double allowance::share() const {
  double rest = 1;
  for (const auto& [name, part] : peers_) {
    rest -= part.share;
  }
  return std::max(rest, 0.0);
}

double allowance::content() const {
  double sum = own_;
  for (const auto& [name, part] : peers_) {
    sum += part.standing == peer_standing::silent ? 0 : part.used;
  }
  return sum;
}

double allowance::count_of(peer_standing standing) const {
  return static_cast<double>(std::ranges::count(
      peers_, standing, [](const auto& entry) { return entry.second.standing; }));
}

double allowance::equal_share() const {
  return 1 - (count_of(peer_standing::silent) / static_cast<double>(peers_.size() + 1));
}

double allowance::unconfirmed() const {
  double sum = 0;
  for (const unconfirmed_part& part : unconfirmed_) {
    sum += part.amount;
  }
  return sum;
}

double allowance::lease() const {
  const double confirmed_room = std::clamp(room() + unconfirmed(), 0.0, depth());
  return confirmed_room / (count_of(peer_standing::in_touch) + 1);
}

} // namespace troupe::cluster
