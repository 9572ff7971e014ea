#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/bench/load_driver.hpp"

namespace troupe::tools {

struct distribution {
  double mean = 0;
  double p50 = 0;
  double p90 = 0;
  double p95 = 0;
  double p99 = 0;
  double max = 0;
};

/// Percentiles interpolate between the two nearest samples. Absent without samples.
std::optional<distribution> distribution_of(std::vector<double> samples);

/// Failures whose messages differ only in their numbers.
struct failure_kind {
  std::string example;
  std::size_t count = 0;
};

/// Tokens and latencies are those of the requests that succeeded.
struct run_summary {
  std::size_t succeeded = 0;
  std::size_t failed = 0;
  /// From the start of the run to the end of its last request.
  seconds duration{};
  token_usage tokens;
  std::optional<distribution> time_to_first_token_ms;
  std::optional<distribution> time_between_tokens_ms;
  std::optional<distribution> request_time_ms;
  /// Per stream: its tokens after the first, over the time they took.
  std::optional<distribution> decode_tokens_per_second;
  /// The commonest first.
  std::vector<failure_kind> failures;
  /// Reasons to doubt the figures.
  std::vector<std::string> warnings;

  [[nodiscard]] double per_second(std::uint64_t count) const {
    return duration > seconds::zero() ? static_cast<double>(count) / duration.count() : 0;
  }
};

run_summary summarize(const run_plan& plan, const std::vector<request_outcome>& outcomes);

} // namespace troupe::tools
