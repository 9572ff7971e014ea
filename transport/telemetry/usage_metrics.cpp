#include "transport/telemetry/usage_metrics.hpp"

namespace troupe::transport::telemetry {
namespace {

counters& usage_family(prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

} // namespace

usage_metrics::usage_metrics(prometheus::Registry& registry, endpoint_series& series)
    : series_(series),
      requests_(usage_family(registry, "troupe_requests_total",
                             "Completion requests that have ended at this ingress.")),
      targets_(usage_family(registry, "troupe_target_requests_total",
                            "Requests that met or missed their endpoint's targets. A failure and "
                            "a refusal for overload are misses.")),
      tokens_(usage_family(registry, "troupe_tokens_total",
                           "Tokens of requests that entered by this ingress.")),
      units_(usage_family(registry, "troupe_model_units_total",
                          "Model units charged for requests that entered by this ingress.")) {}

void usage_metrics::count(std::span<const cluster::usage_row> rows,
                          const cluster::endpoint_prices& prices) {
  const std::scoped_lock lock(mutex_);
  for (const cluster::usage_row& row : rows) {
    unpriced_[{row.key.endpoint, row.key.is_guaranteed}] += row.counts.unpriced;
    increase(row);
  }
  for (auto& [labels, work] : unpriced_) {
    if (work != cluster::token_work{} && prices.contains(labels.first)) {
      cluster::usage_row row{{.endpoint = labels.first, .is_guaranteed = labels.second},
                             {.unpriced = std::exchange(work, {})}};
      row.settle(prices);
      increase(row);
    }
  }
}

void usage_metrics::follow(const std::set<std::string_view>& deployed) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(unpriced_, [&](const auto& each) { return !deployed.contains(each.first.first); });
}

// All series of an endpoint and class appear together, so that a first miss shows as an increase.
void usage_metrics::increase(const cluster::usage_row& row) {
  const auto add = [&](counters& family, const char* label, const char* value, auto amount) {
    series_.increase(
        family, row.key.endpoint,
        {{"class", row.key.is_guaranteed ? "guaranteed" : "best_effort"}, {label, value}},
        static_cast<double>(amount));
  };
  const cluster::usage_counts& counts = row.counts;
  add(requests_, "outcome", "completed", counts.completed);
  add(requests_, "outcome", "cancelled", counts.cancelled);
  add(requests_, "outcome", "invalid", counts.invalid);
  add(requests_, "outcome", "limited", counts.limited);
  add(requests_, "outcome", "overloaded", counts.overloaded);
  add(requests_, "outcome", "failed", counts.failed);
  add(targets_, "result", "met", counts.met_targets);
  add(targets_, "result", "missed", counts.misses());
  add(tokens_, "kind", "uncached_input", counts.input_tokens - counts.cached_tokens);
  add(tokens_, "kind", "cached_input", counts.cached_tokens);
  add(tokens_, "kind", "output", counts.output_tokens);
  add(units_, "phase", "prefill", counts.prefill_units);
  add(units_, "phase", "decode", counts.decode_units);
}

} // namespace troupe::transport::telemetry
