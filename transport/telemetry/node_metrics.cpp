#include "transport/telemetry/node_metrics.hpp"

#include <algorithm>
#include <iterator>

#include <prometheus/text_serializer.h>

#include "transport/telemetry/scaling_metrics.hpp"
#include "transport/telemetry/state_metrics.hpp"

namespace troupe::transport::telemetry {

void node_metrics::follow(const cluster::desired_state& desired, endpoint_series::time_point now) {
  std::set<std::string_view> deployed;
  for (const cluster::endpoint_record& endpoint : desired.endpoints) {
    deployed.insert(endpoint.settings.name);
  }
  usage_.follow(deployed);
  series_.follow(deployed, now);
}

std::vector<prometheus::MetricFamily> node_metrics::collect(
    const cluster::cluster_view* view) const {
  prometheus::Registry gauges;
  if (view != nullptr) {
    add_state_metrics(*view, gauges);
    if (const cluster::scaling_report* report = view->scaling()) {
      add_scaling_metrics(*report, gauges);
    }
  }
  std::vector<prometheus::MetricFamily> families = registry_.Collect();
  std::ranges::move(gauges.Collect(), std::back_inserter(families));
  return families;
}

http::response node_metrics::scrape(const cluster::cluster_view* view) const {
  return {.headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
          .body = prometheus::TextSerializer().Serialize(collect(view))};
}

} // namespace troupe::transport::telemetry
