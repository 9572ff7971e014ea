#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>

#include "cluster/types/request_story.hpp"
#include "transport/otlp/settings.hpp"

namespace troupe::transport::otlp {

/// Picks the requests to trace. Any thread may call it.
class sampler {
public:
  /// Without a ratio, a quiet node traces all requests, and a busy one spends no more on it.
  static constexpr std::chrono::milliseconds pace{100};
  static constexpr int burst = 100;

  explicit sampler(sampling_settings wanted) : settings_(wanted) {}

  /// `caller` is whether the caller traces it, and absent for a request without a trace.
  bool picks(cluster::trace_id trace, std::optional<bool> caller, cluster::time_point now) {
    if (caller && settings_.follows_parent) {
      return *caller;
    }
    if (settings_.ratio) {
      // Only the last 56 bits of an id are promised to be random.
      constexpr std::uint64_t span = 1ULL << 56U;
      return static_cast<double>(trace.low % span) < *settings_.ratio * span;
    }
    cluster::time_point paid = paid_until_.load(std::memory_order_relaxed);
    const cluster::time_point next = std::max(paid, now) + pace;
    return next <= now + (burst * pace) && paid_until_.compare_exchange_strong(paid, next);
  }

private:
  sampling_settings settings_;
  std::atomic<cluster::time_point> paid_until_ = cluster::time_point::min();
};

} // namespace troupe::transport::otlp
