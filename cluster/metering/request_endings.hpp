#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "cluster/types/latencies.hpp"
#include "cluster/types/request_record.hpp"

namespace troupe::cluster {

struct request_failure {
  std::string label;
  std::string endpoint;
  std::string reason;
};

/// What an operator is told of the requests that have ended in a short while.
struct request_endings {
  /// So that an outage under load cannot flood the log.
  static constexpr std::size_t most_failures = 20;

  latency_table latencies;
  std::vector<request_failure> failures;
  std::uint64_t further_failures = 0;

  void add(const request_record& record);
};

} // namespace troupe::cluster
