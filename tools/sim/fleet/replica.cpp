#include "tools/sim/fleet/replica.hpp"

#include "engine/batching/step_size.hpp"

namespace troupe::tools::sim {

replica::replica(const profile& hardware)
    : costs_(hardware.costs),
      scheduler_(engine::limits_for(hardware.facts(), hardware.costs.step_tokens)) {}

std::optional<duration> replica::begin_step() {
  if (batch_ != nullptr || scheduler_.idle()) {
    return std::nullopt;
  }
  batch_ = &scheduler_.schedule();
  const auto time = std::chrono::round<duration>(seconds(costs_.seconds(engine::size_of(*batch_))));
  busy_time_ += time;
  return time;
}

std::vector<engine::sequence_update> replica::end_step(const model& weights) {
  return scheduler_.apply(weights.run(*std::exchange(batch_, nullptr)));
}

} // namespace troupe::tools::sim
