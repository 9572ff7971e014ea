#include "tools/bench/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

namespace troupe::tools {
namespace {

constexpr seconds tolerated_lateness{0.1};

double in_milliseconds(seconds time) {
  return time.count() * 1000;
}

/// Without the server's own counts, the best guess is one token an event.
token_usage usage_of(const reply& answer, const trace_request& request) {
  return answer.usage.value_or(
      token_usage{.input = request.input_tokens, .output = answer.text_times.size()});
}

struct latency_samples {
  std::vector<double> first_token_ms;
  std::vector<double> between_tokens_ms;
  std::vector<double> request_ms;
  std::vector<double> decode_rates;

  void add(const reply& answer, std::uint64_t output_tokens) {
    const auto& times = answer.text_times;
    // The last tokens, or all of them, may have no text of their own.
    const seconds last = answer.finish_time.value();
    const seconds first = times.empty() ? last : times.front();
    first_token_ms.push_back(in_milliseconds(first));
    request_ms.push_back(in_milliseconds(last));
    for (std::size_t event = 1; event < times.size(); ++event) {
      between_tokens_ms.push_back(in_milliseconds(times[event] - times[event - 1]));
    }
    if (times.size() > 1 && output_tokens > 1 && last > first) {
      decode_rates.push_back(static_cast<double>(output_tokens - 1) / (last - first).count());
    }
  }
};

std::vector<failure_kind> group_failures(const std::vector<request_outcome>& outcomes) {
  std::map<std::string, failure_kind> by_wording;
  for (const auto& outcome : outcomes) {
    if (const auto& message = outcome.answer.failure) {
      // What comes before a colon is kept whole, as it may be an HTTP status.
      const std::size_t detail = message->find(':') + 1;
      std::string wording = message->substr(detail);
      std::erase_if(wording, [](char character) { return character >= '0' && character <= '9'; });
      const auto entry =
          by_wording.try_emplace(message->substr(0, detail) + wording, *message).first;
      ++entry->second.count;
    }
  }
  std::vector<failure_kind> kinds;
  kinds.reserve(by_wording.size());
  for (auto& [wording, kind] : by_wording) {
    kinds.push_back(std::move(kind));
  }
  std::ranges::stable_sort(kinds, std::greater(), &failure_kind::count);
  return kinds;
}

std::vector<std::string> find_warnings(const run_plan& plan,
                                       const std::vector<request_outcome>& outcomes) {
  std::size_t without_usage = 0;
  std::size_t cut_short = 0;
  seconds lateness{};
  for (const auto& outcome : outcomes) {
    const auto& request = plan.workload.requests[outcome.index];
    const auto& answer = outcome.answer;
    lateness = std::max(lateness, outcome.sent - request.arrival);
    if (!answer.failure) {
      without_usage += answer.usage ? 0 : 1;
      cut_short += answer.usage && answer.usage->output < request.output_tokens ? 1 : 0;
    }
  }
  std::vector<std::string> warnings;
  if (outcomes.size() < plan.workload.requests.size()) {
    warnings.push_back(fmt::format("interrupted after {} of {} requests", outcomes.size(),
                                   plan.workload.requests.size()));
  }
  if (without_usage > 0) {
    warnings.push_back(
        fmt::format("{} replies had no usage, so their token counts are estimates", without_usage));
  }
  if (cut_short > 0) {
    warnings.push_back(fmt::format(
        "{} answers were shorter than asked: the context was full, or ignore_eos had no effect",
        cut_short));
  }
  if (!plan.concurrency && lateness > tolerated_lateness) {
    warnings.push_back(fmt::format("this client fell behind and sent requests up to {:.0f} ms late",
                                   in_milliseconds(lateness)));
  }
  return warnings;
}

} // namespace

std::optional<distribution> distribution_of(std::vector<double> samples) {
  if (samples.empty()) {
    return std::nullopt;
  }
  std::ranges::sort(samples);
  const auto size = static_cast<double>(samples.size());
  const auto percentile = [&](double share) {
    const double rank = share * (size - 1);
    const auto below = static_cast<std::size_t>(rank);
    const auto above = std::min(below + 1, samples.size() - 1);
    return std::lerp(samples[below], samples[above], rank - std::floor(rank));
  };
  return distribution{.mean = std::accumulate(samples.begin(), samples.end(), 0.0) / size,
                      .p50 = percentile(0.5),
                      .p90 = percentile(0.9),
                      .p95 = percentile(0.95),
                      .p99 = percentile(0.99),
                      .max = samples.back()};
}

run_summary summarize(const run_plan& plan, const std::vector<request_outcome>& outcomes) {
  run_summary summary;
  latency_samples samples;
  for (const auto& outcome : outcomes) {
    summary.duration = std::max(summary.duration, outcome.ended);
    if (outcome.answer.failure) {
      ++summary.failed;
      continue;
    }
    ++summary.succeeded;
    const token_usage usage = usage_of(outcome.answer, plan.workload.requests[outcome.index]);
    summary.tokens.input += usage.input;
    summary.tokens.output += usage.output;
    summary.tokens.cached += usage.cached;
    samples.add(outcome.answer, usage.output);
  }
  summary.time_to_first_token_ms = distribution_of(std::move(samples.first_token_ms));
  summary.time_between_tokens_ms = distribution_of(std::move(samples.between_tokens_ms));
  summary.request_time_ms = distribution_of(std::move(samples.request_ms));
  summary.decode_tokens_per_second = distribution_of(std::move(samples.decode_rates));
  summary.failures = group_failures(outcomes);
  summary.warnings = find_warnings(plan, outcomes);
  return summary;
}

} // namespace troupe::tools
