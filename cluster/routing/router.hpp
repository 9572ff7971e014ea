#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cluster/types/dispatch.hpp"
#include "cluster/types/ids.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

struct router_limits {
  /// Attempts that may wait for a replica.
  std::size_t queue_length = 1024;
  /// How long each may wait.
  std::chrono::seconds patience{60};
};

struct route_request {
  attempt_id attempt;
  std::string endpoint;
  /// What it adds to its replica's load until it finishes.
  std::uint64_t cost = 1;
};

struct place_attempt {
  attempt_id attempt;
  replica_id replica;
};

struct fail_attempt {
  attempt_id attempt;
  dispatch_failure reason = dispatch_failure::replica_lost;
  std::string detail;
};

using route_effect = std::variant<place_attempt, fail_attempt>;
using route_effects = std::vector<route_effect>;

/// Gives each attempt to the open replica of its endpoint with the least load, and among equals to
/// the one that has waited longest. Attempts wait in order of arrival while none is open.
///
/// It knows an attempt from `route` until `finish`, or until it fails it.
class router {
public:
  explicit router(router_limits limits = {}) : limits_(limits) {}

  [[nodiscard]] route_effects route(route_request request, time_point now);

  /// Lets go of an attempt, waiting or placed. An unknown one is ignored.
  void finish(attempt_id attempt);

  [[nodiscard]] route_effects open(const replica_id& replica);

  /// The replica keeps its attempts and gets no more.
  void close(const replica_id& replica);

  /// Forgets the replica and fails its attempts.
  [[nodiscard]] route_effects lose(const replica_id& replica);

  /// Fails the attempts that have waited too long.
  [[nodiscard]] route_effects expire(time_point now);

  /// When `expire` next has work.
  [[nodiscard]] std::optional<time_point> next_deadline() const;

  [[nodiscard]] std::optional<replica_id> replica_of(attempt_id attempt) const;

private:
  struct target {
    bool is_open = true;
    std::uint64_t load = 0;
    /// The number of the placement that last chose it.
    std::uint64_t last_turn = 0;
  };

  struct placement {
    replica_id replica;
    std::uint64_t cost = 0;
  };

  struct waiting_request {
    route_request request;
    time_point deadline;
  };

  [[nodiscard]] std::optional<replica_id> least_loaded(const std::string& endpoint) const;
  place_attempt place(const route_request& request, const replica_id& replica);

  router_limits limits_;
  std::map<replica_id, target> targets_;
  std::map<attempt_id, placement> placed_;
  /// All wait equally long, so the first has the earliest deadline.
  std::deque<waiting_request> waiting_;
  std::uint64_t turns_ = 0;
};

} // namespace troupe::cluster
