#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cluster/types/node_status.hpp"
#include "cluster/types/time.hpp"
#include "cluster/types/usage.hpp"

namespace troupe::cluster {

/// The model units that one ingress has charged in the last minute, to the second.
class recent_use {
public:
  void add(std::span<const usage_row> rows, time_point now);
  /// As of the last `add`, sorted by endpoint.
  [[nodiscard]] std::vector<endpoint_use> by_endpoint() const;

private:
  std::map<std::chrono::seconds, std::map<std::string, work_cost>> seconds_;
};

} // namespace troupe::cluster
