#pragma once

#include <deque>
#include <optional>

#include "cluster/health/evidence.hpp"

namespace troupe::cluster {

/// A worker's work for each second of stepping: the median of the last nine examinations that saw
/// a step, and of at least three.
class speed_meter {
public:
  /// Returns the speed if it is a tenth away from the one last returned, since all nodes are told.
  [[nodiscard]] std::optional<double> measure(const worker_evidence& evidence);

private:
  std::deque<double> recent_;
  double published_ = 0;
};

} // namespace troupe::cluster
