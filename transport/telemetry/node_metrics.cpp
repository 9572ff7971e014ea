#include "transport/telemetry/node_metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

namespace troupe::transport::telemetry {

http::response node_metrics::scrape() const {
  return {.headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
          .body = prometheus::TextSerializer().Serialize(registry_.Collect())};
}

} // namespace troupe::transport::telemetry
