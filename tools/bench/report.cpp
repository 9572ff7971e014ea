#include "tools/bench/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

namespace troupe::tools {
namespace {

using json = nlohmann::ordered_json;

constexpr std::size_t most_failure_kinds_shown = 5;

token_usage planned_tokens(const trace& workload) {
  token_usage tokens;
  for (const auto& request : workload.requests) {
    tokens.input += request.input_tokens;
    tokens.output += request.output_tokens;
  }
  return tokens;
}

std::string workload_text(const bench_options& options, const trace& workload) {
  const auto& concurrency = options.workload.concurrency;
  const std::string pace =
      concurrency ? fmt::format("{} at once", *concurrency)
                  : fmt::format("arriving over {:.2f} s", workload.requests.back().arrival.count());
  const token_usage tokens = planned_tokens(workload);
  return fmt::format("Workload  {} requests, {}; {} tokens in, {} out; seed {}\n",
                     workload.requests.size(), pace, tokens.input, tokens.output, options.seed);
}

std::string throughput_text(const run_summary& summary) {
  const auto row = [&](std::string_view name, std::uint64_t count) {
    return fmt::format("{:<28}{:>10}{:>10.1f}\n", name, count, summary.per_second(count));
  };
  const token_usage& tokens = summary.tokens;
  std::string text = fmt::format("\n{:<28}{:>10}{:>10}\n", "", "tokens", "tokens/s");
  text += row("Input", tokens.input);
  text += row("  from the prefix cache", tokens.cached);
  text += row("Output", tokens.output);
  text += row("Total", tokens.input + tokens.output);
  return text;
}

std::string latency_text(const run_summary& summary) {
  const auto row = [](std::string_view name, const std::optional<distribution>& values) {
    if (!values) {
      return std::string();
    }
    return fmt::format("{:<28} {:>9.1f} {:>9.1f} {:>9.1f} {:>9.1f} {:>9.1f}\n", name, values->mean,
                       values->p50, values->p90, values->p99, values->max);
  };
  std::string text = fmt::format("\n{:<28}{:>10}{:>10}{:>10}{:>10}{:>10}\n", "", "mean", "p50",
                                 "p90", "p99", "max");
  text += row("Time to first token (ms)", summary.time_to_first_token_ms);
  text += row("Time between tokens (ms)", summary.time_between_tokens_ms);
  text += row("Whole request (ms)", summary.request_time_ms);
  text += row("Stream's decode (tokens/s)", summary.decode_tokens_per_second);
  return text;
}

std::string problems_text(const run_summary& summary) {
  std::string text;
  const std::size_t shown = std::min(summary.failures.size(), most_failure_kinds_shown);
  for (const auto& kind : std::span(summary.failures).first(shown)) {
    text += fmt::format("{} failed: {}\n", kind.count, kind.example);
  }
  if (shown < summary.failures.size()) {
    text += fmt::format("--json lists {} more kinds of failure\n", summary.failures.size() - shown);
  }
  for (const auto& warning : summary.warnings) {
    text += fmt::format("Warning: {}\n", warning);
  }
  return text.empty() ? text : "\n" + text;
}

json workload_json(const bench_options& options, const trace& workload) {
  const auto& concurrency = options.workload.concurrency;
  const token_usage tokens = planned_tokens(workload);
  return {{"requests", workload.requests.size()},
          {"concurrency", concurrency ? json(*concurrency) : json()},
          {"last_arrival_seconds", workload.requests.back().arrival.count()},
          {"input_tokens", tokens.input},
          {"output_tokens", tokens.output},
          {"seed", options.seed}};
}

json distribution_json(const std::optional<distribution>& values) {
  if (!values) {
    return nullptr;
  }
  return {{"mean", values->mean}, {"p50", values->p50}, {"p90", values->p90},
          {"p95", values->p95},   {"p99", values->p99}, {"max", values->max}};
}

json report_json(const bench_options& options, const trace& workload, const run_summary& summary) {
  json failures = json::array();
  for (const auto& kind : summary.failures) {
    failures.push_back({{"count", kind.count}, {"example", kind.example}});
  }
  const token_usage& tokens = summary.tokens;
  return {{"model", options.request.model},
          {"workload", workload_json(options, workload)},
          {"succeeded", summary.succeeded},
          {"failed", summary.failed},
          {"duration_seconds", summary.duration.count()},
          {"requests_per_second", summary.per_second(summary.succeeded)},
          {"input_tokens", tokens.input},
          {"cached_tokens", tokens.cached},
          {"output_tokens", tokens.output},
          {"input_tokens_per_second", summary.per_second(tokens.input)},
          {"output_tokens_per_second", summary.per_second(tokens.output)},
          {"total_tokens_per_second", summary.per_second(tokens.input + tokens.output)},
          {"time_to_first_token_ms", distribution_json(summary.time_to_first_token_ms)},
          {"time_between_tokens_ms", distribution_json(summary.time_between_tokens_ms)},
          {"request_time_ms", distribution_json(summary.request_time_ms)},
          {"decode_tokens_per_second", distribution_json(summary.decode_tokens_per_second)},
          {"failures", failures},
          {"warnings", summary.warnings}};
}

/// A server's error message need not be valid UTF-8.
std::string dump(const json& value) {
  return value.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

} // namespace

std::string format_workload(const bench_options& options, const trace& workload) {
  return options.json ? dump(workload_json(options, workload)) : workload_text(options, workload);
}

std::string format_report(const bench_options& options, const trace& workload,
                          const run_summary& summary) {
  if (options.json) {
    return dump(report_json(options, workload, summary));
  }
  std::string text = workload_text(options, workload);
  text += fmt::format("Result    {} succeeded and {} failed in {:.2f} s; {:.2f} requests/s\n",
                      summary.succeeded, summary.failed, summary.duration.count(),
                      summary.per_second(summary.succeeded));
  if (summary.succeeded > 0) {
    text += throughput_text(summary) + latency_text(summary);
  }
  return text + problems_text(summary);
}

} // namespace troupe::tools
