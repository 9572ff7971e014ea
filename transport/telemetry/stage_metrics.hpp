#pragma once

#include <string>
#include <string_view>

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/registry.h>

#include "config/endpoint_settings.hpp"

namespace troupe::transport::telemetry {

/// Counts what an ingress asks of media pools and guards.
class stage_metrics {
public:
  explicit stage_metrics(prometheus::Registry& registry);

  void count_picture(const std::string& endpoint, bool was_cached);
  /// `outcome` is `passed`, `blocked`, `failed_open` or `failed_closed`.
  void count_check(const std::string& endpoint, const std::string& guard, config::guard_side side,
                   std::string_view outcome);

private:
  prometheus::Family<prometheus::Counter>& pictures_;
  prometheus::Family<prometheus::Counter>& checks_;
};

} // namespace troupe::transport::telemetry
