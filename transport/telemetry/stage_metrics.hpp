#pragma once

#include <string>
#include <string_view>

#include <prometheus/registry.h>

#include "config/endpoint_settings.hpp"
#include "transport/telemetry/endpoint_series.hpp"

namespace troupe::transport::telemetry {

/// Counts what an ingress asks of media pools and guards.
class stage_metrics {
public:
  stage_metrics(prometheus::Registry& registry, endpoint_series& series);

  void count_picture(const std::string& endpoint, bool was_cached);
  /// `outcome` is `passed`, `blocked`, `failed_open` or `failed_closed`.
  void count_check(const std::string& endpoint, const std::string& guard, config::guard_side side,
                   std::string_view outcome);

private:
  endpoint_series& series_;
  counters& pictures_;
  counters& checks_;
};

} // namespace troupe::transport::telemetry
