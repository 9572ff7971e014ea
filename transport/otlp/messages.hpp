#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>

#include <prometheus/metric_family.h>

#include "cluster/types/request_story.hpp"
#include "transport/console/log.hpp"

// The bodies of OTLP's three export requests, in protobuf.

namespace troupe::transport::otlp {

using resource_attributes = std::map<std::string, std::string>;

std::string encode_traces(const resource_attributes& resource,
                          std::span<const cluster::request_story> stories);

std::string encode_logs(const resource_attributes& resource, std::span<const log_entry> entries);

struct metrics_reading {
  std::span<const prometheus::MetricFamily> families;
  /// Since when its counters have run.
  std::chrono::system_clock::time_point since;
  std::chrono::system_clock::time_point time;
};

/// Each keeps its name. The latencies go under their GenAI names as well.
std::string encode_metrics(const resource_attributes& resource, const metrics_reading& reading);

} // namespace troupe::transport::otlp
