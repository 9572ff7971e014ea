#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace troupe::cluster {

/// One endpoint at one moment.
struct load_sample {
  std::chrono::milliseconds unix_time{};
  // Of the requests that have ended at one ingress since the sample before.
  float requests_per_second = 0;
  /// Those that were limited, overloaded or failed.
  float refused_per_second = 0;
  std::optional<float> first_token_p50;
  std::optional<float> first_token_p95;
  // In the whole cluster.
  std::uint32_t running = 0;
  std::uint32_t waiting = 0;
  std::uint32_t ready_replicas = 0;
};

} // namespace troupe::cluster
