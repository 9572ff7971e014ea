#pragma once

#include <array>
#include <cstdint>
#include <deque>

namespace troupe::cluster {

/// Learns how far an endpoint's load tends to rise in the time that a replica takes to start, and
/// so how much has to be kept free.
///
/// The sum of many clients varies with the square root of its size, so the margin for a load L is
/// z x sqrt(L), in replicas. z is the smallest that would have covered 19 of 20 rises in about the
/// last twelve hours.
class rise_margin {
public:
  rise_margin();

  /// Replicas that are started now for `load` will be judged by the load at `due_second`.
  void plan(double load, std::int64_t due_second);
  void observe(double load, std::int64_t second);

  [[nodiscard]] double for_load(double load) const;

private:
  struct open_plan {
    double load = 0;
    std::int64_t due_second = 0;
  };

  static constexpr double z_step = 0.05;

  std::deque<open_plan> plans_;
  /// The seconds after which the load had risen by up to each multiple of `z_step`.
  std::array<double, 160> rises_{};
  std::int64_t last_second_ = 0;
  double z_ = 0;
};

} // namespace troupe::cluster
