#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/time.hpp"
#include "cluster/types/views.hpp"

namespace troupe::cluster {

/// Keeps a mistake that all watchers share from taking out a whole endpoint: a third of its
/// replicas, and at least one, may be out on suspicion at once.
class suspicion_cap {
public:
  /// A stuck replica serves nobody, so it waits no longer than this for its turn.
  static constexpr std::chrono::seconds longest_hold{20};

  /// Those of the whole cluster.
  void follow(std::vector<replica_view> replicas);

  /// Each returns why not, with the numbers, or else counts the worker as out from now on.
  /// `standing` is for how long the verdict has been repeated.
  [[nodiscard]] std::optional<std::string> try_kill(const replica_view& replica, duration standing);
  [[nodiscard]] std::optional<std::string> try_drain(const replica_view& replica);

private:
  enum class draining_replicas : std::uint8_t { count, do_not_count };

  [[nodiscard]] std::optional<std::string> objection(const replica_view& replica,
                                                     draining_replicas draining) const;

  std::vector<replica_view> replicas_;
  /// Workers that were taken out, until the view shows them gone.
  std::vector<replica_view> killed_;
  std::vector<replica_view> drained_;
};

} // namespace troupe::cluster
