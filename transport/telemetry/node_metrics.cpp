#include "transport/telemetry/node_metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "transport/telemetry/scaling_metrics.hpp"

namespace troupe::transport::telemetry {

http::response node_metrics::scrape(const cluster::cluster_view* view) const {
  prometheus::Registry gauges;
  if (const cluster::scaling_report* report = view != nullptr ? view->scaling() : nullptr) {
    add_scaling_metrics(*report, gauges);
  }
  const prometheus::TextSerializer text;
  return {.headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
          .body = text.Serialize(registry_.Collect()) + text.Serialize(gauges.Collect())};
}

} // namespace troupe::transport::telemetry
