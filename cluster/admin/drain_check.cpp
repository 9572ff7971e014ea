#include "cluster/admin/drain_check.hpp"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "cluster/placement/replica_fit.hpp"

namespace troupe::cluster {
namespace {

const assignment* replica_on(const node_status& node, const std::string& endpoint) {
  const auto found = std::ranges::find_if(
      node.assignments, [&](const assignment& each) { return each.replica.endpoint == endpoint; });
  return found == node.assignments.end() ? nullptr : &*found;
}

const assignment* any_replica(const cluster_view& view, const std::string& endpoint) {
  for (const node_view& node : view.nodes) {
    if (const assignment* found = replica_on(node.status, endpoint); found && node.is_alive()) {
      return found;
    }
  }
  return nullptr;
}

/// With no rank on any other node.
bool runs_decoder(const std::vector<node_view>& nodes, const std::string& endpoint) {
  const auto is_among_them = [&](const rank_site& rank) {
    return std::ranges::count(nodes, rank.node, &node_view::name) > 0;
  };
  return std::ranges::any_of(nodes, [&](const node_view& node) {
    return std::ranges::any_of(node.status.assignments, [&](const assignment& each) {
      return each.replica.endpoint == endpoint && each.role != replica_role::prefill &&
             std::ranges::all_of(each.ranks, is_among_them);
    });
  });
}

bool has_labels(const node_status& node, const config::endpoint_settings& endpoint) {
  return std::ranges::includes(node.settings.labels, endpoint.node_labels);
}

/// Takes up room on a node that has it, unless a decoder of the endpoint runs on one already. Or
/// says why not. Prefill replicas need no refuge, since decoders can do their work.
std::optional<std::string> find_refuge(const assignment& replica, std::vector<node_view>& nodes) {
  if (runs_decoder(nodes, replica.replica.endpoint)) {
    return std::nullopt;
  }
  std::vector<host> hosts;
  for (const node_view& node : nodes) {
    if (has_labels(node.status, replica.settings)) {
      hosts.push_back({&node, node.status.assignments});
    }
  }
  if (hosts.empty()) {
    return nodes.empty() ? "no other node is up" : "no other node that is up has its node_labels";
  }
  auto found = fit_replica(replica, hosts);
  if (const auto* why = std::get_if<no_room>(&found)) {
    return fmt::format("on {}, {}", why->node->name(), why->reason);
  }
  for (placed_worker& worker : std::get<0>(found)) {
    nodes[worker.node - nodes.data()].status.assignments.push_back(std::move(worker.order));
  }
  return std::nullopt;
}

} // namespace

std::optional<std::string> obstacle_to_drain(const std::string& node, const desired_state& state,
                                             const cluster_view& view) {
  const node_view* leaver = view.find_node(node);
  if (leaver == nullptr || !leaver->is_alive()) {
    return std::nullopt;
  }
  std::vector<node_view> others;
  for (const node_view& each : view.nodes) {
    const node_record* record = find_named(state.nodes, each.name());
    const bool is_drained = record != nullptr && record->drain != drain_mode::none;
    if (&each != leaver && each.is_alive() && !each.status.is_stopping && !is_drained) {
      others.push_back(each);
    }
  }
  for (const endpoint_record& endpoint : state.endpoints) {
    const config::endpoint_settings& settings = endpoint.settings;
    const assignment* running = any_replica(view, settings.name);
    // A node that suits it counts too: the replica of an earlier drain may be on its way there.
    const bool is_concerned = replica_on(leaver->status, settings.name) != nullptr ||
                              has_labels(leaver->status, settings);
    if (running == nullptr || !is_concerned) {
      continue;
    }
    assignment successor = *running;
    successor.replica.index = std::numeric_limits<std::uint32_t>::max();
    successor.settings = settings;
    successor.role = replica_role::both;
    if (const auto reason = find_refuge(successor, others)) {
      return fmt::format("the last {}replica of endpoint {} has nowhere to go: {}",
                         settings.split ? "decode " : "", settings.name, *reason);
    }
  }
  return std::nullopt;
}

} // namespace troupe::cluster
