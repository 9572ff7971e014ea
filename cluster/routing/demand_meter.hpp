#pragma once

#include <cstddef>
#include <optional>

#include "cluster/types/endpoint_demand.hpp"
#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// Measures what one router is asked of one endpoint.
class demand_meter {
public:
  /// This many requests have been at replicas, and this many lines open, since the last call.
  void advance(std::size_t running, std::size_t lines, time_point now);

  void arrive() { has_had_request_ = true; }
  void use(const work_cost& units) { sums_.used += units; }
  void refuse(const work_cost& units) { sums_.unmet += units; }
  void line_up(const work_cost& units);
  void leave_line(const work_cost& units) { line_up(units * -1); }

  /// Ends the interval if it has lasted about a second. Call `advance` first.
  void close(bool has_requests, bool has_lines, time_point now);

  [[nodiscard]] const endpoint_demand& last() const { return last_; }

private:
  std::optional<time_point> opened_;
  time_point counted_until_;
  /// Over the interval: seconds times levels, and model units.
  endpoint_demand sums_;
  work_cost backlog_;
  bool has_had_request_ = false;
  /// A reader that samples each second may miss an interval, but not two.
  bool was_active_ = false;
  endpoint_demand last_;
};

} // namespace troupe::cluster
