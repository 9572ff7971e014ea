#pragma once

#include <cstddef>
#include <utility>

#include "cluster/cost/seconds.hpp"
#include "cluster/types/replica_event.hpp"

namespace troupe::cluster {

/// Adds up the time that jobs spend at one worker.
class job_clock {
public:
  explicit job_clock(time_point now) : counted_until_(now) {}

  void start(bool generates, time_point now) {
    advance(now);
    ++jobs_;
    tally_.generates = tally_.generates || generates;
  }

  void end(time_point now) {
    advance(now);
    --jobs_;
    ++tally_.finished;
  }

  /// Since the last call.
  [[nodiscard]] job_tally take(time_point now) {
    advance(now);
    return std::exchange(tally_, {.generates = tally_.generates});
  }

private:
  void advance(time_point now) {
    const double seconds = seconds_between(std::exchange(counted_until_, now), now);
    tally_.seconds += seconds;
    tally_.idle_seconds += jobs_ == 0 ? seconds : 0;
    tally_.job_seconds += seconds * static_cast<double>(jobs_);
  }

  time_point counted_until_;
  std::size_t jobs_ = 0;
  job_tally tally_;
};

} // namespace troupe::cluster
