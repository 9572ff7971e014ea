#pragma once

#include <cstddef>
#include <optional>

#include "cluster/types/time.hpp"

namespace troupe::transport {

/// Decides whether a worker gives way on its cores to whatever else wakes there.
///
/// One that keeps them busy would make the node's threads wait out its time slices, and so delay
/// every endpoint. It gives way only while that costs it little, so it cannot be starved.
class courtesy {
public:
  explicit courtesy(std::size_t cores) : cores_(static_cast<double>(cores)) {}

  /// `cpu_time` is the worker's, since its start. Returns whether `gives_way` has changed.
  bool observe(cluster::duration cpu_time, cluster::time_point now);

  [[nodiscard]] bool gives_way() const { return gives_way_; }

private:
  struct reading {
    cluster::duration cpu_time{};
    cluster::time_point at;
  };

  double cores_;
  std::optional<reading> last_;
  bool gives_way_ = false;
};

} // namespace troupe::transport
