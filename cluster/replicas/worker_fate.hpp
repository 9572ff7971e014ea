#pragma once

#include <optional>
#include <string>
#include <utility>

#include "cluster/types/replica_event.hpp"

namespace troupe::cluster {

/// What the system says of a worker's process that is gone.
struct worker_exit {
  /// As in "its worker was killed by SIGKILL".
  std::string how;
  /// It aborted, faulted or exited by itself.
  bool is_own_doing = false;
  /// Which limit it passed, if it was killed for that.
  std::optional<std::string> overrun;
};

/// Why one worker ends. The first reason stands, since it says more than the signal that then ends
/// the process.
class worker_fate {
public:
  /// It is drained for being slow, which is then the reason if it stops as told.
  void suspect(std::string slowness) { slowness_ = std::move(slowness); }

  /// Each is true if it settled the end, which happens once.
  [[nodiscard]] bool condemn(worker_ended why);
  [[nodiscard]] bool follow(const worker_exit& exit);

  [[nodiscard]] bool is_suspect() const { return slowness_.has_value(); }
  [[nodiscard]] bool is_settled() const { return verdict_.has_value(); }

  /// Only once it is settled.
  [[nodiscard]] const worker_ended& verdict() const;

private:
  std::optional<std::string> slowness_;
  std::optional<worker_ended> verdict_;
};

} // namespace troupe::cluster
