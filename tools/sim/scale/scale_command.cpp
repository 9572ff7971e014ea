#include "tools/sim/scale/scale_command.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "tools/flags/flag_group.hpp"
#include "tools/sim/scale/chart.hpp"

namespace troupe::tools::sim {
namespace {

struct scale_options {
  std::filesystem::path trace_file;
  named_scale_policy policy = scale_policies.front();
  scale_setting setting;
  std::uint32_t seed = 0;
  std::optional<std::filesystem::path> svg_file;
  bool json = false;
};

std::string scale_policy_names() {
  std::vector<std::string_view> names(scale_policies.size());
  std::ranges::transform(scale_policies, names.begin(), &named_scale_policy::name);
  return fmt::format("{}", fmt::join(names, ", "));
}

void add_scale_flags(CLI::App& app, scale_options& options) {
  constexpr std::uint32_t most_replicas = 10'000;
  constexpr std::uint32_t hour = 3600;
  scale_setting& setting = options.setting;
  const auto take_policy = [&options](const std::string& name) {
    const auto* const found = std::ranges::find(scale_policies, name, &named_scale_policy::name);
    if (found == scale_policies.end()) {
      throw usage_error(
          fmt::format("--policy is '{}', but must be one of {}", name, scale_policy_names()));
    }
    options.policy = *found;
  };
  const auto take_deadline = [&setting](const std::string& text) {
    setting.deadline_seconds = parse_number<double>("--deadline", text, 1, hour);
  };
  const auto take_utilization = [&setting](const std::string& text) {
    setting.peer_utilization = parse_number("--utilization", text, 0.05, 1.0);
  };
  const auto take_trace = [&options](const std::string& file) { options.trace_file = file; };
  const auto take_svg = [&options](const std::string& file) { options.svg_file = file; };
  flag_group flags(app, "Options");
  flags.text("--trace", "FILE", take_trace, "CSV of timestamp and rate, or of minute and count")
      ->required();
  flags.text("--policy", "NAME", take_policy, scale_policy_names() + " (troupe)");
  flags.count("--peak", setting.peak_replicas, 1, most_replicas,
              "The replicas that its highest rate keeps busy (100)");
  flags.count("--start-up", setting.start_seconds, 0, hour,
              "Seconds until a new replica serves (60)");
  flags.count("--min", setting.least_replicas, 0, most_replicas, "The fewest replicas (1)");
  flags.text("--deadline", "X", take_deadline,
             "Seconds within which a request, which takes one, is due (5)");
  flags.text("--utilization", "X", take_utilization, "What the peer policies aim at (0.7)");
  flags.count("--seed", options.seed, 0, std::numeric_limits<std::uint32_t>::max(),
              "Of the arrivals (0)");
  flags.text("--svg", "FILE", take_svg, "Draw demand and replicas");
  flags.toggle("--json", options.json, "Report as JSON");
}

rate_series read_rates(const std::filesystem::path& file) {
  constexpr std::chrono::days longest{400};
  traffic read = read_traffic(file);
  auto* const series = std::get_if<rate_series>(&read);
  if (series == nullptr) {
    throw usage_error(
        fmt::format("{} lists single requests, but scaling takes a series of rates; give a CSV "
                    "with the columns timestamp and rate, or minute and count",
                    file.string()));
  }
  if (const seconds span = series->windows.back().start + series->window; span > longest) {
    throw usage_error(
        fmt::format("{} spans {:.0f} days, and the limit is {}; are its timestamps in seconds?",
                    file.string(), span / std::chrono::days(1), longest.count()));
  }
  return std::move(*series);
}

void print_outcome(const scale_options& options, const scale_outcome& outcome) {
  const double against_oracle = outcome.replica_hours / outcome.oracle_replica_hours;
  const double saved = 1 - (outcome.replica_hours / outcome.static_peak_replica_hours);
  if (options.json) {
    const nlohmann::ordered_json report{
        {"simulated", true},
        {"policy", options.policy.name},
        {"seed", options.seed},
        {"peak_replicas", options.setting.peak_replicas},
        {"start_up_seconds", options.setting.start_seconds},
        {"hours", outcome.hours},
        {"requests", outcome.requests},
        {"replica_hours", outcome.replica_hours},
        {"oracle_replica_hours", outcome.oracle_replica_hours},
        {"static_peak_replica_hours", outcome.static_peak_replica_hours},
        {"miss_rate", outcome.miss_rate()},
        {"replicas_started", outcome.replicas_started},
        {"most_replicas", outcome.most_replicas}};
    fmt::print("{}\n", report.dump());
    return;
  }
  fmt::print(
      "Simulated: {} over {:.1f} hours, with a peak of {} replicas and a start-up of {} s\n\n"
      "replica-hours     {:.1f}, {:.2f} times the oracle's\n"
      "oracle            {:.1f}\n"
      "static peak       {:.1f}, of which {:.1f}% are saved\n"
      "missed            {:.3f}% of {} requests\n"
      "replicas started  {}, and at most {} at once\n",
      options.policy.name, outcome.hours, options.setting.peak_replicas,
      options.setting.start_seconds, outcome.replica_hours, against_oracle,
      outcome.oracle_replica_hours, outcome.static_peak_replica_hours, 100 * saved,
      100 * outcome.miss_rate(), outcome.requests, outcome.replicas_started, outcome.most_replicas);
}

} // namespace

void run_scale(const std::vector<std::string>& arguments) {
  scale_options options;
  CLI::App app("Runs a scaling policy on a series of request rates, with simulated replicas.",
               "troupe sim scale");
  add_scale_flags(app, options);
  if (!parse_or_help(app, arguments)) {
    return;
  }
  const scale_setting& setting = options.setting;
  if (setting.least_replicas > setting.peak_replicas) {
    throw usage_error(fmt::format("--min is {}, but must be at most --peak, which is {}",
                                  setting.least_replicas, setting.peak_replicas));
  }
  const scale_outcome outcome =
      run_scaling(read_rates(options.trace_file), setting, options.policy.make, options.seed);
  if (const auto& file = options.svg_file;
      file && !(std::ofstream(*file) << draw_course(outcome, options.policy.name) << std::flush)) {
    throw std::runtime_error(fmt::format("cannot write {}", file->string()));
  }
  print_outcome(options, outcome);
}

} // namespace troupe::tools::sim
