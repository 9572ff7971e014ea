#include "transport/telemetry/stage_metrics.hpp"

#include "config/stage_keys.hpp"

namespace troupe::transport::telemetry {

stage_metrics::stage_metrics(prometheus::Registry& registry, endpoint_series& series)
    : series_(series),
      pictures_(prometheus::BuildCounter()
                    .Name("troupe_pictures_total")
                    .Help("Images and videos in requests that entered by this ingress.")
                    .Register(registry)),
      checks_(prometheus::BuildCounter()
                  .Name("troupe_guard_checks_total")
                  .Help("Inputs and windows of output that this ingress has put to a guard.")
                  .Register(registry)) {}

void stage_metrics::count_picture(const std::string& endpoint, bool was_cached) {
  series_.increase(pictures_, endpoint, {{"cache", was_cached ? "hit" : "miss"}}, 1);
}

void stage_metrics::count_check(const std::string& endpoint, const std::string& guard,
                                config::guard_side side, std::string_view outcome) {
  series_.increase(
      checks_, endpoint,
      {{"guard", guard}, {"side", std::string(to_string(side))}, {"outcome", std::string(outcome)}},
      1);
}

} // namespace troupe::transport::telemetry
