#include "transport/isolation/courtesy.hpp"

#include <utility>

namespace troupe::transport {

bool courtesy::observe(cluster::duration cpu_time, cluster::time_point now) {
  // Above the half that it would get beside one busy rival, so that it never gives way to one.
  constexpr double share_to_begin = 0.75;
  constexpr double share_to_go_on = 0.5;
  const std::optional<reading> before = std::exchange(last_, reading{cpu_time, now});
  if (!before || now <= before->at) {
    return false;
  }
  const double busy_cores =
      std::chrono::duration<double>(cpu_time - before->cpu_time) / (now - before->at);
  const bool is_busy = busy_cores >= cores_ * (gives_way_ ? share_to_go_on : share_to_begin);
  return std::exchange(gives_way_, is_busy) != is_busy;
}

} // namespace troupe::transport
