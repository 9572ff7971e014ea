#include "cluster/admin/capacity_survey.hpp"

#include <algorithm>

#include "cluster/cost/endpoint_terms.hpp"
#include "cluster/cost/prices.hpp"
#include "cluster/placement/sold_capacity.hpp"
#include "config/replica_counts.hpp"

namespace troupe::cluster {
namespace {

void survey_replicas(const endpoint_record& endpoint, const node_view& node,
                     capacity_report& report) {
  const std::vector<assignment>& orders = node.status.assignments;
  double units = 0;
  double decoder_units = 0;
  double threads = 0;
  for (const replica_view& replica : node.status.replicas) {
    const auto order = std::ranges::find(orders, replica.id, &assignment::replica);
    if (replica.id.endpoint != report.endpoint || order == orders.end()) {
      continue;
    }
    replica_capacity& row = report.replicas.emplace_back(
        replica_capacity{replica.id, node.name(), order->role, replica.state});
    if (const replica_rating* rating = find_rating(endpoint, kind_of(*order, node.name()))) {
      row.rated = rating->units_per_minute;
    }
    if (replica.costs && endpoint.reference) {
      row.measured = units_per_minute(*replica.costs, endpoint.reference->prices);
    }
    if (replica.state == replica_state::ready) {
      const double rate = row.rated.value_or(reference_units_per_minute);
      units += rate;
      decoder_units += row.role == replica_role::prefill ? 0 : rate;
      threads += order->grant.threads;
    }
  }
  const double cores = node.status.capacity.cores;
  const double share = cores / std::max(threads, cores);
  report.have += units * share;
  report.have_in_decoders += decoder_units * share;
}

/// Those of its latest replica that has loaded.
engine::replica_facts facts_of(const std::string& endpoint,
                               const std::vector<replica_view>& replicas) {
  const replica_view* latest = nullptr;
  for (const replica_view& each : replicas) {
    if (each.id.endpoint == endpoint && each.facts &&
        (latest == nullptr || each.revision > latest->revision)) {
      latest = &each;
    }
  }
  return latest != nullptr ? latest->facts.value() : engine::replica_facts{};
}

void add_terms(const endpoint_terms& terms, const engine::replica_facts& facts,
               capacity_report& report) {
  constexpr double seconds_in_a_minute = 60;
  const token_work work = typical_work();
  const work_cost cost = terms.prices.of(work);
  report.prices = terms.prices;
  report.least_units = terms.least_units;
  report.targets = terms.targets;
  if (facts.counts_rows || config::is_batched(facts.runtime)) {
    report.prefill_share = 1;
    (facts.counts_rows ? report.rows_per_second : report.input_tokens_per_second) =
        report.have / seconds_in_a_minute / terms.prices.uncached_input;
    return;
  }
  report.prefill_share = cost.prefill / cost.total();
  report.input_tokens_per_second =
      report.have / seconds_in_a_minute / cost.prefill * static_cast<double>(work.uncached_input);
  report.output_tokens_per_second = report.have_in_decoders / seconds_in_a_minute / cost.decode *
                                    static_cast<double>(work.output);
}

capacity_report survey_endpoint(const endpoint_record& endpoint, const cluster_view& view) {
  const desired_state& state = view.desired();
  const std::string& name = endpoint.settings.name;
  capacity_report report{.endpoint = name,
                         .sales = sales_of(state, name),
                         .sold = sold_units(state, name),
                         .sellable = sale_limits_of(endpoint, state, view).sellable(),
                         .floor = replica_floor(endpoint, state, view),
                         .maximum = config::most_decoders(endpoint.settings),
                         .stated_targets = endpoint.settings.targets};
  if (endpoint.reference) {
    report.reference = endpoint.reference->origin;
  }
  for (const node_view& node : view.nodes) {
    if (!node.is_alive()) {
      continue;
    }
    survey_replicas(endpoint, node, report);
    for (const endpoint_use& use : node.status.use) {
      if (use.endpoint == name) {
        report.used.prefill += use.prefill;
        report.used.decode += use.decode;
      }
    }
  }
  std::ranges::stable_sort(report.replicas, {}, &replica_capacity::id);
  return report;
}

} // namespace

std::vector<capacity_report> survey_capacity(const cluster_view& view) {
  const auto terms = terms_in(view);
  const std::vector<replica_view> replicas = view.replicas();
  std::vector<capacity_report> reports;
  for (const endpoint_record& endpoint : view.desired().endpoints) {
    capacity_report& report = reports.emplace_back(survey_endpoint(endpoint, view));
    if (const auto found = terms.find(report.endpoint); found != terms.end()) {
      add_terms(found->second, facts_of(report.endpoint, replicas), report);
    }
  }
  return reports;
}

} // namespace troupe::cluster
