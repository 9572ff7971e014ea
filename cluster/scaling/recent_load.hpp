#pragma once

#include <cstddef>
#include <deque>

namespace troupe::cluster {

/// The load of each of the last five minutes' seconds.
class recent_load {
public:
  static constexpr std::size_t kept_seconds = 300;

  void add(double load);

  /// Over that many seconds, or as many as it has, up to `ago` seconds before the last.
  [[nodiscard]] double mean(std::size_t seconds, std::size_t ago = 0) const;

  /// Where a steady rise over the last two minutes leads in `seconds`. 0 if there is none.
  [[nodiscard]] double trend(double seconds) const;

private:
  /// Running totals, starting with the one before the oldest second.
  std::deque<double> totals_{0};
};

} // namespace troupe::cluster
