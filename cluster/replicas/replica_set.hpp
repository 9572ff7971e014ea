#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cluster/replicas/restart_backoff.hpp"
#include "cluster/types/plan.hpp"
#include "cluster/types/replica_event.hpp"
#include "cluster/types/time.hpp"
#include "cluster/types/views.hpp"

namespace troupe::cluster {

struct launch_worker {
  replica_id replica;
  engine::replica_spec spec;
};

struct admit_traffic {
  replica_id replica;
};

struct withhold_traffic {
  replica_id replica;
};

/// Call `tick` at this time.
struct await_restart {
  replica_id replica;
  time_point when;
  std::string error;
};

/// Each replica has been ready or has been given up on for now. It comes once.
struct start_settled {
  /// Present if none got ready: why the first did not.
  std::optional<std::string> error;
};

using replica_effect =
    std::variant<launch_worker, admit_traffic, withhold_traffic, await_restart, start_settled>;
using replica_effects = std::vector<replica_effect>;

/// Keeps a worker running for each placed replica of one endpoint.
class replica_set {
public:
  replica_set(const endpoint_plan& plan, const std::string& node);

  /// Launches the workers that are due, which at first is all of them.
  [[nodiscard]] replica_effects tick(time_point now);

  [[nodiscard]] replica_effects apply(const replica_id& replica, const replica_event& event,
                                      time_point now);

  [[nodiscard]] std::vector<replica_view> views() const;

private:
  struct unplaced {};
  struct paused {
    time_point until;
  };
  struct starting {};
  struct serving {
    time_point since;
  };

  struct slot {
    replica_view view;
    engine::replica_spec spec;
    std::variant<unplaced, paused, starting, serving> phase;
    restart_backoff backoff;
    /// The node's start no longer waits for it.
    bool has_settled = false;
    bool has_served = false;
  };

  static replica_effects on(slot& replica, const worker_started& event, time_point now);
  static replica_effects on(slot& replica, const worker_loaded& event, time_point now);
  static replica_effects on(slot& replica, const worker_load_changed& event, time_point now);
  static replica_effects on(slot& replica, const worker_leaving& event, time_point now);
  static replica_effects on(slot& replica, const worker_ended& event, time_point now);

  void settle(replica_effects& effects);

  std::vector<slot> slots_;
  bool has_settled_ = false;
};

} // namespace troupe::cluster
