#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <string>

#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// Tells a crowd from a flood, among one endpoint's requests that would wait beyond its target.
///
/// A crowd arrives together and then only replaces itself, as a batch job does. Refusing it would
/// spare nobody a wait. A flood keeps growing, and is refused from then until it has passed.
class overload_guard {
public:
  /// What arrives this soon after the first that would be late is taken for one crowd.
  static constexpr std::chrono::seconds gathering{2};
  static constexpr double longest_retry_seconds = 30;

  /// `attempts` is how many the endpoint has besides, and `calm_seconds` for how long nothing must
  /// have been late for a crowd or a flood to be over.
  [[nodiscard]] bool is_in_crowd(std::size_t attempts, double calm_seconds, time_point now);

  /// Returns when to try again: once the wait has shrunk by `excess_seconds`, and those of the
  /// tenant's that were refused before have had their turns. This one's would take `turn_seconds`.
  std::chrono::milliseconds refuse(const std::string& tenant, double excess_seconds,
                                   double turn_seconds, double calm_seconds, time_point now);

  [[nodiscard]] bool is_flooded(time_point now) const { return now < flooded_until_; }

private:
  time_point flooded_until_ = time_point::min();
  time_point crowded_until_ = time_point::min();
  time_point gathered_at_;
  std::size_t crowd_ = 0;
  /// By tenant, since fair shares put nobody behind another's backlog.
  std::map<std::string, time_point> promised_until_;
};

} // namespace troupe::cluster
