#include "tools/bench/workload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace troupe::tools {
namespace {

constexpr std::uint32_t default_input_tokens = 512;
constexpr std::uint32_t default_output_tokens = 64;

trace uniform_requests(const workload_options& options, std::size_t count) {
  trace_request request{.input_tokens = options.input_tokens.value_or(default_input_tokens),
                        .output_tokens = options.output_tokens.value_or(default_output_tokens)};
  const std::uint32_t shared = options.shared_prefix_tokens.value_or(0);
  if (shared > request.input_tokens) {
    throw usage_error(fmt::format("--shared-prefix is {}, but --input-tokens is only {}", shared,
                                  request.input_tokens));
  }
  if (shared > 0) {
    request.block_ids.push_back(0);
  }
  return {.requests = std::vector(count, request), .block_tokens = std::max<double>(shared, 1)};
}

/// With a mean of 1. The standard fixes this engine's output but not that of its distributions.
double draw_exponential(std::mt19937& random) {
  return -std::log((static_cast<double>(random()) + 0.5) / 0x1p32);
}

void draw_poisson_arrivals(trace& workload, double per_second, std::uint32_t seed) {
  std::mt19937 random(seed);
  seconds now{};
  for (auto& request : workload.requests) {
    request.arrival = now;
    now += seconds(draw_exponential(random) / per_second);
  }
}

/// A Poisson process whose rate follows the series: the integral of the rate from one arrival to
/// the next is exponential. The first arrival opens the first busy window.
std::vector<seconds> draw_arrivals(const rate_series& series, double scale, std::size_t most,
                                   std::uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<seconds> arrivals;
  double due_after = 0;
  for (const auto& [start, listed_rate] : series.windows) {
    const double rate = listed_rate * scale;
    const double in_window = rate * series.window.count();
    while (due_after < in_window && arrivals.size() < most) {
      arrivals.push_back(start + seconds(due_after / rate));
      due_after += draw_exponential(random);
    }
    due_after -= in_window;
  }
  return arrivals;
}

trace follow_rates(const rate_series& series, const workload_options& options, std::uint32_t seed) {
  if (options.concurrency || options.requests_per_second) {
    throw usage_error("this trace has only rates, which --concurrency and --rate would replace");
  }
  const double scale = options.rate_scale.value_or(1);
  const double expected = series.expected_requests() * scale;
  if (!options.requests && expected > most_requests) {
    throw usage_error(
        fmt::format("this trace has about {:.0f} requests, and a run may have {}; give "
                    "--rate-scale or --requests",
                    expected, most_requests));
  }
  const auto arrivals =
      draw_arrivals(series, scale, options.requests.value_or(most_requests), seed);
  if (arrivals.empty()) {
    throw usage_error("this trace's rates are too low for one request; raise --rate-scale");
  }
  trace workload = uniform_requests(options, arrivals.size());
  for (std::size_t index = 0; index < arrivals.size(); ++index) {
    workload.requests[index].arrival = arrivals[index] - arrivals.front();
  }
  return workload;
}

trace requests_of_file(const workload_options& options, std::uint32_t seed) {
  traffic read = read_traffic(*options.trace_file);
  if (const auto* series = std::get_if<rate_series>(&read)) {
    return follow_rates(*series, options, seed);
  }
  if (options.input_tokens || options.output_tokens || options.shared_prefix_tokens ||
      options.rate_scale) {
    throw usage_error(
        "this trace lists each request, so it takes no --input-tokens, --output-tokens, "
        "--shared-prefix or --rate-scale; use --input-scale, --output-scale and --time-scale");
  }
  return std::get<trace>(std::move(read));
}

} // namespace

trace plan_workload(const workload_options& options, std::uint32_t seed) {
  trace workload = options.trace_file
                       ? scale_trace(requests_of_file(options, seed), options.scaling)
                       : uniform_requests(options, options.requests.value_or(1));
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
