#include "tools/sim/route/options.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "tools/flags/flag_group.hpp"

namespace troupe::tools::sim {
namespace {

constexpr std::uint32_t most_replicas = 4096;
constexpr std::uint32_t most_ingresses = 64;

std::string policy_names() {
  std::vector<std::string_view> names(policies.size());
  std::ranges::transform(policies, names.begin(), &named_policy::name);
  return fmt::format("{}", fmt::join(names, ", "));
}

named_policy find_policy(std::string_view name) {
  const auto* const found = std::ranges::find(policies, name, &named_policy::name);
  if (found == policies.end()) {
    throw usage_error(fmt::format("--policy is '{}', but must be one of {}", name, policy_names()));
  }
  return *found;
}

void add_trace_flags(flag_group flags, route_options& options) {
  const auto take_trace = [&options](const std::string& file) { options.trace_file = file; };
  auto* trace =
      flags.text("--trace", "FILE", take_trace, "Azure CSV or Mooncake JSONL, gzipped or not");
  trace->required();
  flags.count("--requests", options.requests, 1, std::numeric_limits<std::uint32_t>::max(),
              "Use only its first N requests");
  add_length_flags(flags, options.scaling, trace);
  flags.toggle("--spread", options.spreads_arrivals,
               "Spread the requests of one timestamp evenly up to the next");
}

void add_cluster_flags(flag_group flags, route_options& options) {
  const auto take_policy = [&options](const std::string& name) {
    options.router = find_policy(name);
  };
  const auto take_file = [&options](const std::string& file) { options.calibration_file = file; };
  flags.count("--replicas", options.replicas, 1, most_replicas, "All of one kind")->required();
  flags.text("--policy", "NAME", take_policy,
             fmt::format("{} ({})", policy_names(), policies.front().name));
  flags.count("--ingresses", options.ingresses, 1, most_ingresses,
              "Troupe's routers, which share the requests (1)");
  flags.text("--calibration", "FILE", take_file,
             "Step costs as a worker stores them (8B on an H100, computed)");
}

void add_target_flags(flag_group flags, config::target_settings& targets) {
  flags.positive("--first-token", targets.first_token_seconds,
                 "Seconds from arrival to the first token (derived)");
  flags.positive("--tokens-per-second", targets.tokens_per_second,
                 "After the first, over each answer (derived)");
}

void add_replay_flags(flag_group flags, route_options& options) {
  auto* rate = flags.positive("--rate", options.requests_per_second,
                              "Sustain X requests a second, and skip the search");
  auto* hold = flags.positive("--hold", options.hold,
                              "Repeat the trace until a rate has lasted X seconds (derived)");
  flags
      .positive("--time-scale", options.time_scale,
                "Or: play the trace once, its time multiplied by X; 1 is its own timing")
      ->excludes(rate, hold);
  flags.count("--seed", options.seed, 0, std::numeric_limits<std::uint32_t>::max(),
              "Of tokens and of the policies' draws (0)");
  flags.toggle("--json", options.json, "Report as JSON");
  flags.toggle("--quiet", options.quiet, "Show no progress");
}

} // namespace

std::optional<route_options> parse_route_options(const std::vector<std::string>& arguments) {
  route_options options;
  CLI::App app(
      "Finds the highest arrival rate at which 90% of a trace's requests meet both latency "
      "targets, on simulated replicas.",
      "troupe sim route");
  add_trace_flags({app, "Trace"}, options);
  add_cluster_flags({app, "Cluster"}, options);
  add_target_flags({app, "Targets"}, options.targets);
  add_replay_flags({app, "Run"}, options);
  if (!parse_or_help(app, arguments)) {
    return std::nullopt;
  }
  return options;
}

} // namespace troupe::tools::sim
