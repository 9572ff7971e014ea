#pragma once

#include <cstdint>

#include "cluster/cost/fading_sum.hpp"
#include "cluster/scaling/replica_scaler.hpp"
#include "cluster/types/endpoint_demand.hpp"

namespace troupe::cluster {

/// The ready replicas of one role.
struct role_supply {
  std::uint32_t ready = 0;
  /// What one does in a minute. 0 if its model units say nothing of how busy it is.
  double rated_units = 0;
  /// The jobs that fill one. 0 if they are not known, or it is an LLM on our engine.
  double concurrency_target = 0;
};

/// The part of an endpoint's demand that falls to one role, in model units.
struct role_demand {
  double running = 0;
  double full_replicas = 0;
  double used = 0;
  double unmet = 0;
  double backlog = 0;
  bool is_active = false;
};

/// Turns demand into the number of replicas that it would keep busy:
///
///     busy = max(model units used / rating, requests running / target, replicas with a line)
///     load = busy + unmet units / the units that a busy replica has lately done
///
/// A full replica counts as one whatever its target is, and what it cannot take counts by measured
/// throughput. So a change of the target moves the count of replicas only as far as it moves that.
class load_gauge {
public:
  [[nodiscard]] demand_sample read(const role_demand& demand, const role_supply& supply,
                                   time_point now);

  /// As of the last reading.
  [[nodiscard]] double busy() const { return busy_; }

private:
  static constexpr double memory_seconds = 30;

  fading_sum used_sum_{memory_seconds};
  fading_sum busy_sum_{memory_seconds};
  double busy_ = 0;
};

} // namespace troupe::cluster
