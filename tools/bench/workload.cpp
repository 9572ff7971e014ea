#include "tools/bench/workload.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace troupe::tools {
namespace {

trace uniform_requests(const workload_options& options) {
  trace_request request{.input_tokens = options.input_tokens,
                        .output_tokens = options.output_tokens};
  if (options.shared_prefix_tokens > 0) {
    request.block_ids.push_back(0);
  }
  return {.requests = std::vector(options.requests.value_or(1), request),
          .block_tokens = std::max<double>(options.shared_prefix_tokens, 1)};
}

void draw_poisson_arrivals(trace& workload, double per_second, std::uint32_t seed) {
  // The standard fixes this engine's output but not that of its distributions.
  std::mt19937 random(seed);
  seconds now{};
  for (auto& request : workload.requests) {
    request.arrival = now;
    const double uniform = (static_cast<double>(random()) + 0.5) / 0x1p32;
    now += seconds(-std::log(uniform) / per_second);
  }
}

} // namespace

trace plan_workload(const workload_options& options, std::uint32_t seed) {
  trace workload = options.trace_file
                       ? scale_trace(read_trace(*options.trace_file), options.scaling)
                       : uniform_requests(options);
  if (options.requests && *options.requests < workload.requests.size()) {
    workload.requests.resize(*options.requests);
  }
  if (options.requests_per_second) {
    draw_poisson_arrivals(workload, *options.requests_per_second, seed);
  } else if (options.concurrency) {
    for (auto& request : workload.requests) {
      request.arrival = {};
    }
  }
  return workload;
}

trace plan_warm_up(const trace& workload, std::uint32_t count) {
  const auto& first = workload.requests.front();
  const trace_request request{.input_tokens = first.input_tokens,
                              .output_tokens = first.output_tokens};
  return {.requests = std::vector(count, request)};
}

} // namespace troupe::tools
