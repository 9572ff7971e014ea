#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "cluster/fairness/fair_shares.hpp"
#include "cluster/types/ids.hpp"

namespace troupe::cluster {

/// What decides a request's turn.
struct line_ticket {
  share_account account;
  /// Lower goes first, within the account.
  std::int32_t priority = 0;
  std::uint64_t arrival = 0;
};

/// The requests that wait at a router for one replica. Guaranteed ones go first, and within each
/// class the account that has had the least.
class fair_line {
public:
  /// `seconds` is how much of the replica's time it will take.
  void add(const line_ticket& ticket, attempt_id attempt, double seconds);
  void remove(const line_ticket& ticket);

  [[nodiscard]] bool empty() const { return lanes_.empty(); }
  [[nodiscard]] std::size_t length(const share_account& account) const;
  [[nodiscard]] std::optional<attempt_id> next(const fair_shares& shares) const;
  /// The first and the last of each account.
  [[nodiscard]] std::vector<attempt_id> ends() const;
  [[nodiscard]] std::vector<attempt_id> all() const;

  /// The work that would go before that request, whether it is in the line or not. While its own
  /// account is served for s seconds, so is each other account of its class that has as much.
  [[nodiscard]] double seconds_ahead(const line_ticket& ticket, double own_seconds) const;

private:
  struct entry {
    attempt_id attempt;
    double seconds = 0;
  };

  struct lane {
    /// By priority and arrival. Never empty.
    std::map<std::pair<std::int32_t, std::uint64_t>, entry> entries;
    double seconds = 0;

    [[nodiscard]] double seconds_before(const line_ticket& ticket) const;
  };

  std::map<share_account, lane> lanes_;
};

} // namespace troupe::cluster
