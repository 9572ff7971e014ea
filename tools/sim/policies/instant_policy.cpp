#include "tools/sim/policies/instant_policy.hpp"

#include <utility>

namespace troupe::tools::sim {

void instant_policy::arrive(engine::sequence_id id, engine::sequence_request&& sequence,
                            time_point now) {
  const std::size_t chosen = choose(id, sequence.prompt, now);
  ++open_requests_[chosen];
  fleet_.send(chosen, id, std::move(sequence));
}

void instant_policy::hear(std::size_t replica, std::vector<engine::sequence_update> updates,
                          time_point /*now*/) {
  for (const engine::sequence_update& update : updates) {
    open_requests_[replica] -= update.end ? 1 : 0;
  }
}

} // namespace troupe::tools::sim
