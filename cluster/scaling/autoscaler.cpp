#include "cluster/scaling/autoscaler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cluster/placement/replica_draft.hpp"

namespace troupe::cluster {

autoscaler::autoscaler(const config::machine_settings& machines,
                       std::map<std::string, scaling_memory> earlier)
    : has_command_(!machines.command.empty()),
      broker_(machines.idle_seconds),
      earlier_(std::move(earlier)) {}

machine_effects autoscaler::follow(const cluster_view& view, time_point now,
                                   std::chrono::milliseconds unix_time) {
  const std::vector<endpoint_record>& records = view.desired().endpoints;
  // A node that has yet to be heard from may run any number of replicas.
  const bool is_in_charge =
      view.own().leads_in_term &&
      std::ranges::count(view.nodes, node_state::joining, &node_view::state) == 0;
  const scaling_moment moment{view, now,
                              std::chrono::floor<std::chrono::seconds>(unix_time).count(),
                              take_seconds(now), is_in_charge};
  std::erase_if(endpoints_,
                [&](const auto& each) { return find_named(records, each.first) == nullptr; });
  std::vector<event> events;
  for (const endpoint_record& record : records) {
    const std::string& name = record.settings.name;
    if (!endpoints_.contains(name)) {
      scaling_memory memory = std::move(earlier_[name]);
      earlier_.erase(name);
      endpoints_.emplace(
          name,
          endpoint_scalers{
              {replica_group::decoders, std::move(memory.decoders), memory.start_seconds},
              {replica_group::prefillers, std::move(memory.prefillers), memory.start_seconds}});
    }
    endpoints_.at(name).decoders.follow(record, moment, events);
    endpoints_.at(name).prefillers.follow(record, moment, events);
  }
  machine_effects effects;
  if (is_in_charge && (moment.elapsed_seconds > 0 || !events.empty())) {
    share_out(view, events);
    look_ahead(view);
    effects = has_command_ ? broker_.follow(report_.machines, view, now) : effects;
  }
  effects.insert(effects.begin(), events.begin(), events.end());
  advise(view);
  return effects;
}

std::map<std::string, scaling_memory> autoscaler::memories() const {
  std::map<std::string, scaling_memory> all;
  for (const auto& [name, each] : endpoints_) {
    const load_record& prefill = each.prefillers.record();
    const bool has_prefill =
        std::ranges::any_of(prefill.peaks, [](float peak) { return peak > 0; });
    all[name] = {each.decoders.record(), has_prefill ? prefill : load_record{},
                 each.decoders.start_seconds()};
  }
  return all;
}

// Of a long time without a view, such as a frozen process has, nothing is known.
std::int64_t autoscaler::take_seconds(time_point now) {
  constexpr std::int64_t most = 3;
  const time_point since = counted_until_.value_or(now);
  const auto whole = std::chrono::floor<std::chrono::seconds>(now - since);
  counted_until_ = since + whole;
  return std::min(whole.count(), most);
}

autoscaler::claim_list autoscaler::gather_claims(const cluster_view& view, double seconds) {
  claim_list list;
  for (const endpoint_record& record : view.desired().endpoints) {
    endpoint_scalers& scalers = endpoints_.at(record.settings.name);
    for (role_scaler* role : {&scalers.decoders, &scalers.prefillers}) {
      const double ahead = seconds > 0 ? seconds + role->start_seconds() : 0;
      if (const std::optional<replica_claim> claim = role->claim(record, view, ahead)) {
        list.claims.push_back(*claim);
        list.claimants.emplace_back(role, &record);
      }
    }
  }
  return list;
}

std::vector<const node_view*> autoscaler::usable_nodes(const cluster_view& view) const {
  std::vector<const node_view*> nodes;
  for (const node_view& node : view.nodes) {
    if (can_host(node, {}, view.desired()) && !broker_.is_removed(node.name())) {
      nodes.push_back(&node);
    }
  }
  return nodes;
}

void autoscaler::share_out(const cluster_view& view, std::vector<event>& events) {
  const auto [claims, claimants] = gather_claims(view, 0);
  const capacity_shares shares = share_capacity(claims, usable_nodes(view));
  for (std::size_t index = 0; index < claims.size(); ++index) {
    claimants[index].first->grant(shares.granted[index], *claimants[index].second, events);
  }
}

void autoscaler::look_ahead(const cluster_view& view) {
  const std::vector<replica_claim> claims = gather_claims(view, broker_.boot_seconds()).claims;
  const std::vector<const node_view*> nodes = usable_nodes(view);
  std::vector<const node_view*> candidates = nodes;
  std::erase_if(candidates, [](const node_view* node) {
    const config::node_settings& settings = node->status.settings;
    return !is_elastic(settings) && (settings.controller || settings.http);
  });
  std::ranges::stable_sort(candidates, {}, [&](const node_view* node) {
    return std::tuple(!broker_.leaving().contains(node->name()), !is_elastic(node->status.settings),
                      node->status.assignments.size());
  });
  const auto rounded = [](machine_resources resources) {
    resources.cores = std::round(resources.cores * 10) / 10;
    resources.gpus = std::round(resources.gpus * 100) / 100;
    return resources;
  };
  const capacity_shares shares = share_capacity(claims, nodes);
  report_.machines = {rounded(shares.wanted), rounded(shares.missing),
                      std::round(broker_.boot_seconds()),
                      needless_nodes(claims, nodes, candidates)};
}

void autoscaler::advise(const cluster_view& view) {
  advice_ = {.leaving_nodes = broker_.leaving()};
  // A new leader may know the state before its own view does, and must not end what runs.
  for (const node_view& node : view.nodes) {
    for (const assignment& each : node.status.assignments) {
      endpoint_advice& counts = advice_.endpoints[each.replica.endpoint];
      (each.role == replica_role::prefill ? counts.prefillers : counts.decoders) +=
          each.replica.is_follower() ? 0 : 1;
    }
  }
  report_.roles.clear();
  for (const endpoint_record& record : view.desired().endpoints) {
    const auto& [decoders, prefillers] = endpoints_.at(record.settings.name);
    advice_.endpoints[record.settings.name] = {decoders.count(), prefillers.count(),
                                               decoders.spares()};
    if (record.settings.split) {
      report_.roles.push_back(prefillers.report(record));
    }
    report_.roles.push_back(decoders.report(record));
  }
}

} // namespace troupe::cluster
