#include "transport/telemetry/node_metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "transport/telemetry/scaling_metrics.hpp"
#include "transport/telemetry/state_metrics.hpp"

namespace troupe::transport::telemetry {

http::response node_metrics::scrape(const cluster::cluster_view* view) const {
  http::response response = scrape_gauges(view);
  response.body.insert(0, prometheus::TextSerializer().Serialize(registry_.Collect()));
  return response;
}

http::response scrape_gauges(const cluster::cluster_view* view) {
  prometheus::Registry gauges;
  if (view != nullptr) {
    add_state_metrics(*view, gauges);
    if (const cluster::scaling_report* report = view->scaling()) {
      add_scaling_metrics(*report, gauges);
    }
  }
  return {.headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
          .body = prometheus::TextSerializer().Serialize(gauges.Collect())};
}

} // namespace troupe::transport::telemetry
