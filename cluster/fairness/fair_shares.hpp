#pragma once

#include <compare>
#include <cstddef>
#include <map>
#include <string>

namespace troupe::cluster {

/// A tenant has one account for its guaranteed requests, and one for the rest.
struct share_account {
  bool is_best_effort = true;
  std::string tenant;

  auto operator<=>(const share_account&) const = default;
};

/// The service that each account has had of one endpoint, in model units over its weight, since the
/// last moment at which nobody waited. These are the counters of Sheng et al.'s Virtual Token
/// Counter: the account with the least goes next, and one that returns is lifted to the least among
/// those that wait, so that staying away earns nothing.
class fair_shares {
public:
  /// One of its requests begins to wait, or stops.
  void join(const share_account& account);
  void leave(const share_account& account);

  /// Negative for a request that took less than it was charged.
  void charge(const share_account& account, double service);

  /// Of an account that waits.
  [[nodiscard]] double service(const share_account& account) const {
    return counters_.at(account).service;
  }

private:
  struct counter {
    double service = 0;
    std::size_t waiting = 0;
  };

  counter& lifted(const share_account& account);

  std::map<share_account, counter> counters_;
  std::size_t waiting_ = 0;
};

} // namespace troupe::cluster
