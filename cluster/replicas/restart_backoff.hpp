#pragma once

#include <cstdint>

#include "cluster/types/time.hpp"

namespace troupe::cluster {

/// How long to pause before each restart of something that keeps ending.
///
/// After the nth start in a row that failed: 250 ms x 2^(n - 1), at most 30 s. After a crash of
/// something that was serving, clients are waiting and the next start will likely work, so the
/// first restart is immediate; further crashes, each within 10 s of being ready, pause from 100 ms
/// up to 2 s.
class restart_backoff {
public:
  [[nodiscard]] duration after_failed_start();
  [[nodiscard]] duration after_crash(duration served);

  /// Since something last served.
  [[nodiscard]] std::uint32_t failed_starts() const { return failed_starts_; }
  /// In a row, each soon after the start before it.
  [[nodiscard]] std::uint32_t recent_crashes() const { return recent_crashes_; }

private:
  std::uint32_t failed_starts_ = 0;
  std::uint32_t recent_crashes_ = 0;
};

} // namespace troupe::cluster
