#include "cluster/fairness/fair_line.hpp"

#include <algorithm>
#include <tuple>

namespace troupe::cluster {

void fair_line::add(const line_ticket& ticket, attempt_id attempt, double seconds) {
  lane& own = lanes_[ticket.account];
  own.entries.emplace(std::pair(ticket.priority, ticket.arrival), entry{attempt, seconds});
  own.seconds += seconds;
}

void fair_line::remove(const line_ticket& ticket) {
  lane& own = lanes_.at(ticket.account);
  own.seconds -= own.entries.extract({ticket.priority, ticket.arrival}).mapped().seconds;
  if (own.entries.empty()) {
    lanes_.erase(ticket.account);
  }
}

std::size_t fair_line::length(const share_account& account) const {
  const auto found = lanes_.find(account);
  return found == lanes_.end() ? 0 : found->second.entries.size();
}

std::optional<attempt_id> fair_line::next(const fair_shares& shares) const {
  // A newcomer starts level with those that wait, and so goes before a backlog.
  const auto turn = [&](const auto& each) {
    const auto& [account, own] = each;
    return std::tuple(account.is_best_effort, shares.service(account), own.entries.size(),
                      own.entries.begin()->first.second);
  };
  const auto first = std::ranges::min_element(lanes_, {}, turn);
  if (first == lanes_.end()) {
    return std::nullopt;
  }
  return first->second.entries.begin()->second.attempt;
}

std::vector<attempt_id> fair_line::ends() const {
  std::vector<attempt_id> attempts;
  for (const auto& [account, own] : lanes_) {
    attempts.push_back(own.entries.begin()->second.attempt);
    if (own.entries.size() > 1) {
      attempts.push_back(own.entries.rbegin()->second.attempt);
    }
  }
  return attempts;
}

std::vector<attempt_id> fair_line::all() const {
  std::vector<attempt_id> attempts;
  for (const auto& [account, own] : lanes_) {
    for (const auto& [place, each] : own.entries) {
      attempts.push_back(each.attempt);
    }
  }
  return attempts;
}

double fair_line::seconds_ahead(const line_ticket& ticket, double own_seconds) const {
  const auto own = lanes_.find(ticket.account);
  const double before = own == lanes_.end() ? 0 : own->second.seconds_before(ticket);
  double ahead = before;
  for (const auto& [account, other] : lanes_) {
    if (account.is_best_effort == ticket.account.is_best_effort) {
      ahead += account == ticket.account ? 0 : std::min(other.seconds, before + own_seconds);
    } else if (!account.is_best_effort) {
      ahead += other.seconds;
    }
  }
  return ahead;
}

double fair_line::lane::seconds_before(const line_ticket& ticket) const {
  const std::pair place(ticket.priority, ticket.arrival);
  const auto& [last_place, last] = *entries.rbegin();
  if (last_place <= place) {
    return last_place == place ? seconds - last.seconds : seconds;
  }
  double before = 0;
  for (auto each = entries.begin(); each->first < place; ++each) {
    before += each->second.seconds;
  }
  return before;
}

} // namespace troupe::cluster
