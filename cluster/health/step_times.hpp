#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "cluster/types/time.hpp"
#include "engine/types/pulse.hpp"

namespace troupe::cluster {

/// How long one worker's steps have lately taken, by their size. Waiting for a core is left out, as
/// it is from the time that a step is charged.
class step_times {
public:
  void record(const engine::step_timing& step);

  /// The most that a sound step of this size can take. Zero before the first `record`.
  ///
  /// A step n times as large as a measured one takes at most n times as long, so this is the time
  /// of the nearest measured size x max(4, 2n).
  [[nodiscard]] duration allowance(const engine::step_size& size) const;

  /// Of all steps so far.
  [[nodiscard]] duration longest() const { return longest_; }

  /// Of the smallest steps measured.
  [[nodiscard]] duration shortest() const;

private:
  /// The last three steps for each power of two of tokens. Their median ignores one that was
  /// interrupted, or that had to read the weights from disk.
  std::map<std::uint32_t, std::vector<engine::step_timing>> recent_;
  duration longest_{};
};

} // namespace troupe::cluster
