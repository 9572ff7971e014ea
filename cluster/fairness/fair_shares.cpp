#include "cluster/fairness/fair_shares.hpp"

#include <algorithm>
#include <optional>

namespace troupe::cluster {

void fair_shares::join(const share_account& account) {
  ++lifted(account).waiting;
  ++waiting_;
}

void fair_shares::leave(const share_account& account) {
  --counters_.at(account).waiting;
  if (--waiting_ == 0) {
    counters_.clear();
  }
}

void fair_shares::charge(const share_account& account, double service) {
  if (waiting_ > 0) {
    lifted(account).service += service;
  }
}

fair_shares::counter& fair_shares::lifted(const share_account& account) {
  counter& own = counters_[account];
  if (own.waiting > 0) {
    return own;
  }
  std::optional<double> least;
  for (const auto& [other, theirs] : counters_) {
    if (theirs.waiting > 0 && other.is_best_effort == account.is_best_effort) {
      least = std::min(least.value_or(theirs.service), theirs.service);
    }
  }
  own.service = std::max(own.service, least.value_or(0));
  return own;
}

} // namespace troupe::cluster
