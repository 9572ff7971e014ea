#include "cluster/admin/drain_check.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "cluster/placement/node_room.hpp"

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

bool runs_decoder(const node_status& node, const std::string& endpoint) {
  return std::ranges::any_of(node.assignments, [&](const assignment& each) {
    return each.replica.endpoint == endpoint && each.role != replica_role::prefill;
  });
}

bool has_labels(const node_status& node, const config::endpoint_settings& endpoint) {
  return std::ranges::includes(node.settings.labels, endpoint.node_labels);
}

/// Takes up room on a node that has it, unless a decoder of the endpoint runs on one already. Or
/// says why not. Prefill replicas need no refuge, since decoders can do their work.
std::optional<std::string> find_refuge(const assignment& replica, std::vector<node_status>& nodes) {
  if (std::ranges::any_of(nodes, [&](const node_status& node) {
        return runs_decoder(node, replica.replica.endpoint);
      })) {
    return std::nullopt;
  }
  std::string reason =
      nodes.empty() ? "no other node is up" : "no other node that is up has its node_labels";
  for (node_status& node : nodes) {
    if (!has_labels(node, replica.settings)) {
      continue;
    }
    const auto lack = lack_of_room(node.capacity, node.assignments, replica);
    if (!lack) {
      node.assignments.push_back(replica);
      return std::nullopt;
    }
    reason = fmt::format("on {}, {}", node.settings.name, *lack);
  }
  return reason;
}

} // namespace

std::optional<std::string> obstacle_to_drain(const std::string& node, const desired_state& state,
                                             const cluster_view& view) {
  const node_view* leaver = view.find_node(node);
  if (leaver == nullptr || !leaver->is_alive()) {
    return std::nullopt;
  }
  std::vector<node_status> others;
  for (const node_view& each : view.nodes) {
    const node_record* record = find_named(state.nodes, each.name());
    const bool is_drained = record != nullptr && record->drain != drain_mode::none;
    if (&each != leaver && each.is_alive() && !each.status.is_stopping && !is_drained) {
      others.push_back(each.status);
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
    const assignment successor{.replica = running->replica,
                               .settings = settings,
                               .weight_bytes = running->weight_bytes,
                               .runtime = running->runtime};
    if (const auto reason = find_refuge(successor, others)) {
      return fmt::format("the last {}replica of endpoint {} has nowhere to go: {}",
                         settings.split ? "decode " : "", settings.name, *reason);
    }
  }
  return std::nullopt;
}

} // namespace troupe::cluster
