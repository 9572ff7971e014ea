#include "transport/admin/history.hpp"

#include "transport/admin/json_values.hpp"

namespace troupe::transport::admin {

std::string encode_history(std::span<const cluster::load_sample> samples) {
  return array_of(samples, [](const cluster::load_sample& sample) -> ordered_json {
    return {{"unix_ms", sample.unix_time.count()},
            {"requests_per_second", sample.requests_per_second},
            {"refused_per_second", sample.refused_per_second},
            {"first_token_p50", or_null(sample.first_token_p50)},
            {"first_token_p95", or_null(sample.first_token_p95)},
            {"running", sample.running},
            {"waiting", sample.waiting},
            {"ready", sample.ready_replicas}};
  });
}

} // namespace troupe::transport::admin
