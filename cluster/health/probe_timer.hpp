#pragma once

#include <algorithm>
#include <chrono>

#include "cluster/health/evidence.hpp"

namespace troupe::cluster {

/// Says when a worker has finished nothing for so long that it is to be probed: after 200 times the
/// CPU time of a probe, which keeps an idle worker at 0.5% of a core, but within 5 to 60 s.
class probe_timer {
public:
  explicit probe_timer(time_point now) : last_finished_(now) {}

  [[nodiscard]] bool is_due(const worker_evidence& evidence, time_point now) {
    if (evidence.has_finished_any) {
      last_finished_ = now;
    }
    const auto interval = std::clamp<duration>(200 * evidence.probe_cost, std::chrono::seconds(5),
                                               std::chrono::seconds(60));
    return evidence.can_take_probe && now - last_finished_ >= interval;
  }

private:
  time_point last_finished_;
};

} // namespace troupe::cluster
