#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/cluster_view.hpp"
#include "cluster/types/event.hpp"

namespace troupe::cluster {

/// Takes each rollout to its next step, or back.
///
/// The step is in the stored state, and the evidence in the ingresses' statuses. All that a new
/// leader lacks is how long the step has lasted, so it lets it last once more.
class rollout_judge {
public:
  /// Returns an event for each change that it has made to `state`, which is then to be stored.
  [[nodiscard]] std::vector<event> advance(desired_state& state, const cluster_view& view,
                                           const scaling_advice& advice, time_point now);

private:
  struct watch {
    rollout_record step;
    time_point since;
    std::uint64_t served_before = 0;
    bool has_been_ready = false;
    std::optional<time_point> cramped_since;
    std::optional<time_point> quiet_since;
  };

  class hearing;

  std::map<std::string, watch> watches_;
};

} // namespace troupe::cluster
