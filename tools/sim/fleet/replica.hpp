#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "engine/batching/scheduler.hpp"
#include "tools/sim/fleet/model.hpp"
#include "tools/sim/fleet/profile.hpp"
#include "tools/sim/fleet/virtual_time.hpp"

namespace troupe::tools::sim {

/// The engine's own scheduler and block pool, with steps that take what a profile says.
class replica {
public:
  explicit replica(const profile& hardware);

  /// See `engine::scheduler::submit`.
  [[nodiscard]] std::optional<engine::sequence_update> submit(engine::sequence_id id,
                                                              engine::sequence_request&& request) {
    return scheduler_.submit(id, std::move(request));
  }

  /// Returns how long it takes. Absent if a step is under way, or there is nothing to do.
  [[nodiscard]] std::optional<duration> begin_step();
  /// These two are for the step under way.
  [[nodiscard]] const engine::step_batch& batch() const { return *batch_; }
  [[nodiscard]] std::vector<engine::sequence_update> end_step(const model& weights);

  [[nodiscard]] engine::replica_load load() const { return scheduler_.load(); }
  [[nodiscard]] duration busy_time() const { return busy_time_; }

private:
  engine::step_costs costs_;
  engine::scheduler scheduler_;
  /// Null between steps.
  const engine::step_batch* batch_ = nullptr;
  duration busy_time_{};
};

} // namespace troupe::tools::sim
