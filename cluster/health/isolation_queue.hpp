#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "cluster/types/ids.hpp"

namespace troupe::cluster {

/// Decides when each attempt goes to one worker, so that a suspect one has the worker to itself.
///
/// While one runs alone, or waits for the others to finish, new attempts are held. When it ends,
/// all held ordinary attempts go before the next that is to run alone. So neither kind starves.
class isolation_queue {
public:
  /// Returns true if it may start at once.
  [[nodiscard]] bool add(attempt_id attempt, bool alone);

  /// For one that has ended, started or not. Returns those that may start now.
  [[nodiscard]] std::vector<attempt_id> remove(attempt_id attempt);

  /// Whether one waits to run alone, and no other runs.
  [[nodiscard]] bool can_isolate() const { return running_.empty() && !held_alone_.empty(); }

  /// Whether one runs alone, or waits to.
  [[nodiscard]] bool has_suspects() const { return isolated_ || !held_alone_.empty(); }

  [[nodiscard]] bool waits_to_run_alone(attempt_id attempt) const;
  /// Returns the one that now runs alone. Call it only if `can_isolate`.
  [[nodiscard]] attempt_id isolate();

private:
  std::set<attempt_id> running_;
  std::optional<attempt_id> isolated_;
  std::vector<attempt_id> held_;
  std::deque<attempt_id> held_alone_;
};

} // namespace troupe::cluster
