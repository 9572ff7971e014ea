#include "tools/sim/route/report.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "transport/console/status_line.hpp"

namespace troupe::tools::sim {
namespace {

using json = nlohmann::ordered_json;

/// The lowest sample that so many percent do not exceed. Null without samples.
json percentile(std::vector<double> samples, std::size_t percent) {
  if (samples.empty()) {
    return nullptr;
  }
  const auto rank = static_cast<std::ptrdiff_t>(((samples.size() * percent) + 99) / 100);
  const auto found = samples.begin() + rank - 1;
  std::ranges::nth_element(samples, found);
  return *found;
}

template <class Part, class Whole>
json ratio(Part part, Whole whole) {
  return whole > 0 ? json(static_cast<double>(part) / static_cast<double>(whole)) : json(nullptr);
}

json imbalance(const std::vector<replica_score>& replicas) {
  double most = 0;
  double all = 0;
  for (const replica_score& replica : replicas) {
    most = std::max(most, replica.model_units);
    all += replica.model_units;
  }
  return ratio(most * static_cast<double>(replicas.size()), all);
}

json describe(const profile& hardware) {
  const engine::step_costs& costs = hardware.costs;
  return {{"description", hardware.description},        {"step_seconds", costs.step_seconds},
          {"token_seconds", costs.token_seconds},       {"readout_seconds", costs.readout_seconds},
          {"attended_seconds", costs.attended_seconds}, {"context_seconds", costs.context_seconds},
          {"step_tokens", costs.step_tokens},           {"kv_blocks", hardware.kv_blocks},
          {"max_context", hardware.max_context}};
}

json describe(const std::vector<replica_score>& replicas) {
  json all = json::array();
  for (const replica_score& replica : replicas) {
    all.push_back({{"requests", replica.requests},
                   {"model_units", replica.model_units},
                   {"busy_s", replica.busy_seconds},
                   {"preemptions", replica.preemptions}});
  }
  return all;
}

json figures_of(const route_options& options, const fleet_settings& fleet,
                const route_findings& findings) {
  const score& result = findings.shown.result;
  const double elapsed = result.elapsed.count();
  return {
      {"simulated", true},
      {"policy", options.router.name},
      {"trace", options.trace_file.string()},
      {"replicas", fleet.replicas},
      {"ingresses", fleet.ingresses},
      {"seed", fleet.seed},
      {"goodput_rps", findings.goodput_rps ? json(*findings.goodput_rps) : json(nullptr)},
      {"rate_rps", findings.shown.requests_per_second},
      {"requests", result.requests},
      {"duration_s", elapsed},
      {"met_share", ratio(result.met, result.requests)},
      {"late_share", ratio(result.late, result.requests)},
      {"slow_share", ratio(result.slow, result.requests)},
      {"refused_share", ratio(result.refused, result.requests)},
      {"too_long_share", ratio(result.too_long, result.requests)},
      {"met_token_share", ratio(result.met_tokens, result.tokens)},
      {"ttft_p50_s", percentile(result.first_token_seconds, 50)},
      {"ttft_p95_s", percentile(result.first_token_seconds, 95)},
      {"token_gap_p50_s", percentile(result.token_gap_seconds, 50)},
      {"token_gap_p95_s", percentile(result.token_gap_seconds, 95)},
      {"prefix_hit_rate", ratio(result.cached_tokens, result.input_tokens)},
      {"max_over_mean_load", imbalance(result.replicas)},
      {"input_tokens_per_second", ratio(result.input_done, elapsed)},
      {"output_tokens_per_second", ratio(result.output_done, elapsed)},
      {"total_tokens_per_second", ratio(result.input_done + result.output_done, elapsed)},
      {"targets",
       {{"first_token_s", fleet.targets.first_token_seconds},
        {"token_gap_s", fleet.targets.token_seconds}}},
      {"profile", describe(fleet.hardware)},
      {"by_replica", describe(result.replicas)},
      {"warnings", findings.warnings},
  };
}

/// Under the same names as in JSON.
std::string format_for_people(const json& figures) {
  const auto text_of = [](const json& value) {
    return transport::printable(value.get<std::string>());
  };
  const json& targets = figures.at("targets");
  std::string text = fmt::format(
      "Simulated: {} on {}\nProfile: {}\nTargets: first token in {:g} s, then one every {:g} s\n\n",
      text_of(figures.at("policy")), text_of(figures.at("trace")),
      text_of(figures.at("profile").at("description")), targets.at("first_token_s").get<double>(),
      targets.at("token_gap_s").get<double>());
  for (const auto& [name, value] : figures.items()) {
    if (value.is_number_float()) {
      const auto number = value.get<double>();
      text += number < 1000 ? fmt::format("{:<26}{:.4g}\n", name, number)
                            : fmt::format("{:<26}{:.0f}\n", name, number);
    } else if (value.is_number() || value.is_null()) {
      text += fmt::format("{:<26}{}\n", name, value.is_null() ? "-" : value.dump());
    }
  }
  for (const json& warning : figures.at("warnings")) {
    text += fmt::format("Warning: {}\n", text_of(warning));
  }
  return text;
}

} // namespace

std::string format_report(const route_options& options, const fleet_settings& fleet,
                          const route_findings& findings) {
  const json figures = figures_of(options, fleet, findings);
  // A file's name need not be UTF-8.
  return options.json ? figures.dump(2, ' ', true, json::error_handler_t::replace) + "\n"
                      : format_for_people(figures);
}

} // namespace troupe::tools::sim
