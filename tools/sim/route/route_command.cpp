#include "tools/sim/route/route_command.hpp"

#include <algorithm>
#include <utility>
#include <variant>

#include <fmt/core.h>

#include "cluster/cost/endpoint_terms.hpp"
#include "tools/flags/usage_error.hpp"
#include "tools/sim/fleet/calibration_file.hpp"
#include "tools/sim/route/report.hpp"
#include "transport/console/status_line.hpp"

namespace troupe::tools::sim {
namespace {

trace read_requests(const route_options& options) {
  traffic read = read_traffic(options.trace_file);
  auto* const listed = std::get_if<trace>(&read);
  if (listed == nullptr) {
    throw usage_error(fmt::format(
        "{} has only rates, but routing needs each request's lengths; give an Azure CSV or a "
        "Mooncake JSONL file",
        options.trace_file.string()));
  }
  if (options.spreads_arrivals) {
    spread_arrivals(*listed);
  }
  if (options.requests && *options.requests < listed->requests.size()) {
    listed->requests.resize(*options.requests);
  }
  return scale_trace(std::move(*listed), options.scaling);
}

experiment set_up(const route_options& options) {
  const profile hardware =
      options.calibration_file ? read_calibration(*options.calibration_file) : default_profile();
  return {.traffic = workload(read_requests(options), options.seed),
          .fleet = {.hardware = hardware,
                    .targets = cluster::targets_for(options.targets, hardware.costs),
                    .replicas = options.replicas,
                    .ingresses = options.router.has_ingresses ? options.ingresses : 1,
                    .seed = options.seed},
          .make_policy = options.router.make};
}

route_findings investigate(const route_options& options, const experiment& setup, seconds hold) {
  if (options.time_scale) {
    return {.shown = play_once(setup, *options.time_scale)};
  }
  if (options.requests_per_second) {
    return {.shown = sustain(setup, *options.requests_per_second, hold)};
  }
  transport::status_line status;
  goodput found = find_goodput(setup, hold, [&](double rate) {
    if (!options.quiet) {
      status.update(fmt::format("simulating {:.4g} requests a second", rate));
    }
  });
  return {.goodput_rps = found.requests_per_second, .shown = std::move(found.evidence)};
}

std::vector<std::string> doubts_about(const route_findings& findings, const route_options& options,
                                      const fleet_settings& fleet, seconds hold) {
  const score& result = findings.shown.result;
  std::vector<std::string> doubts;
  if (findings.goodput_rps == 0) {
    doubts.emplace_back(
        "no rate meets the targets, and the figures are those of the lowest that was tried");
  }
  if (result.too_long > 0) {
    doubts.push_back(
        fmt::format("{} of {} prompts leave no room in the {} tokens that a replica holds, and "
                    "count as misses; "
                    "--max-context or --input-scale would shorten them",
                    result.too_long, result.requests, fleet.hardware.longest_request()));
  }
  if (const auto window = findings.shown.plan.window; window && *window < hold) {
    doubts.push_back(
        fmt::format("the rate was held for {:.3g} s and not {:.3g} s, as a trace is repeated up to "
                    "{} requests; "
                    "it may not be sustainable",
                    window->count(), hold.count(), most_repeated_requests));
  }
  if (fleet.ingresses != options.ingresses) {
    doubts.push_back(fmt::format("{} runs as one router that sees every request, not as {}",
                                 options.router.name, options.ingresses));
  }
  return doubts;
}

} // namespace

void run_route(const std::vector<std::string>& arguments) {
  const auto options = parse_route_options(arguments);
  if (!options) {
    return;
  }
  const experiment setup = set_up(*options);
  const seconds hold = options->hold.value_or(time_to_sustain(setup));
  route_findings findings = investigate(*options, setup, hold);
  findings.warnings = doubts_about(findings, *options, setup.fleet, hold);
  fmt::print("{}", format_report(*options, setup.fleet, findings));
}

} // namespace troupe::tools::sim
