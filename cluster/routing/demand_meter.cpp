#include "cluster/routing/demand_meter.hpp"

#include <utility>

#include "cluster/cost/seconds.hpp"

namespace troupe::cluster {

void demand_meter::advance(std::size_t running, std::size_t lines, time_point now) {
  const double seconds = opened_ ? seconds_between(counted_until_, now) : 0;
  opened_ = opened_.value_or(now);
  counted_until_ = now;
  sums_.running += seconds * static_cast<double>(running);
  sums_.full_replicas += seconds * static_cast<double>(lines);
}

void demand_meter::line_up(const work_cost& units) {
  backlog_ += units;
  sums_.unmet += units;
}

void demand_meter::close(bool has_requests, bool has_lines, time_point now) {
  constexpr double least_seconds = 0.85;
  const double seconds = seconds_between(opened_.value_or(now), now);
  if (seconds < least_seconds) {
    return;
  }
  if (!has_lines) {
    backlog_ = {};
  }
  const bool is_active = std::exchange(has_had_request_, has_requests);
  const double per_minute = 60 / seconds;
  last_ = {.running = sums_.running / seconds,
           .full_replicas = sums_.full_replicas / seconds,
           .used = sums_.used * per_minute,
           .unmet = sums_.unmet * per_minute,
           .backlog = backlog_,
           .is_active = std::exchange(was_active_, is_active) || is_active};
  sums_ = {};
  opened_ = now;
}

} // namespace troupe::cluster
