#pragma once

#include <chrono>
#include <optional>
#include <set>

namespace troupe::actors {

/// Wakes an actor with a `Ring` by a deadline that may move. CAF cannot cancel a delayed message,
/// so one is sent only if it is due before all that are under way.
template <class Ring>
class alarm_clock {
public:
  using time_point = std::chrono::steady_clock::time_point;

  template <class Self>
  void set(Self* self, std::optional<time_point> deadline) {
    if (deadline && (due_.empty() || *deadline < *due_.begin())) {
      due_.insert(*deadline);
      self->scheduled_send(self, *deadline, Ring{});
    }
  }

  /// Call it for each `Ring`.
  void rang() { due_.erase(due_.begin()); }

private:
  std::set<time_point> due_;
};

} // namespace troupe::actors
