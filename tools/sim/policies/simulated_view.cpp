#include "tools/sim/policies/simulated_view.hpp"

#include <utility>

#include <fmt/core.h>

#include "cluster/cost/prices.hpp"

namespace troupe::tools::sim {
namespace {

constexpr std::uint32_t nodes_per_rack = 4;

cluster::node_order simulated_order(const fleet_settings& settings) {
  const engine::step_costs& costs = settings.hardware.costs;
  cluster::endpoint_record endpoint{
      .settings = {.name = simulated_endpoint,
                   .model = simulated_endpoint,
                   .replicas = {settings.replicas, settings.replicas},
                   .targets = {.first_token_seconds = settings.targets.first_token_seconds,
                               .tokens_per_second = 1 / settings.targets.token_seconds}},
      .reference = cluster::reference_replica{.origin = settings.hardware.description,
                                              .costs = costs,
                                              .prices = cluster::units_on(costs)}};
  return {.desired = {.endpoints = {std::move(endpoint)}}};
}

cluster::node_view ingress_node(std::uint32_t index) {
  return {.status = {.settings = {.name = fmt::format("ingress-{:05}", index),
                                  .http = config::host_port{}}},
          .state = cluster::node_state::up};
}

cluster::node_view worker_node(std::uint32_t index, const profile& hardware) {
  const std::string name = fmt::format("worker-{:05}", index);
  engine::replica_facts facts = hardware.facts();
  facts.weights_id = name;
  cluster::replica_view replica{.id = {simulated_endpoint, index},
                                .node = name,
                                .model = simulated_endpoint,
                                .state = cluster::replica_state::ready,
                                .pid = 1,
                                .facts = std::move(facts),
                                .has_settled = true,
                                .costs = hardware.costs};
  return {
      .status = {.settings = {.name = name, .rack = fmt::format("rack-{}", index / nodes_per_rack)},
                 .replicas = {std::move(replica)}},
      .state = cluster::node_state::up};
}

} // namespace

cluster::cluster_view simulated_view(const fleet_settings& settings) {
  cluster::cluster_view view{.order = simulated_order(settings)};
  for (std::uint32_t index = 0; index < settings.ingresses; ++index) {
    view.nodes.push_back(ingress_node(index));
  }
  for (std::uint32_t index = 0; index < settings.replicas; ++index) {
    view.nodes.push_back(worker_node(index, settings.hardware));
  }
  view.self = view.nodes.front().name();
  return view;
}

std::vector<cluster::shard_site> sites_in(const cluster::cluster_view& view) {
  std::vector<cluster::shard_site> sites;
  for (const cluster::node_view& node : view.nodes) {
    for (const cluster::replica_view& replica : node.status.replicas) {
      sites.push_back({.location = {replica.id, node.name()},
                       .rack = node.status.settings.rack,
                       .units_per_minute = cluster::reference_units_per_minute});
    }
  }
  return sites;
}

} // namespace troupe::tools::sim
