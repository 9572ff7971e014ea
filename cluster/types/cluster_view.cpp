#include "cluster/types/cluster_view.hpp"

#include <algorithm>

namespace troupe::cluster {
namespace {

/// `replicas` is sorted by id.
void count_lines(const endpoint_use& use, std::vector<replica_view>& replicas) {
  for (const replica_line& line : use.lines) {
    const replica_id id{use.endpoint, line.index};
    for (replica_view& replica : std::ranges::equal_range(replicas, id, {}, &replica_view::id)) {
      replica.load.waiting += replica.node == line.node ? line.sequences : 0;
    }
  }
}

} // namespace

const desired_state& cluster_view::desired() const {
  static const desired_state nothing;
  return order ? order->desired : nothing;
}

const node_view* cluster_view::find_node(std::string_view name) const {
  const auto found = std::ranges::find(nodes, name, &node_view::name);
  return found == nodes.end() ? nullptr : &*found;
}

std::vector<replica_view> cluster_view::replicas() const {
  std::vector<replica_view> all = order ? order->pending : std::vector<replica_view>();
  for (const node_view& node : nodes) {
    if (node.is_alive()) {
      all.insert(all.end(), node.status.replicas.begin(), node.status.replicas.end());
    }
  }
  std::ranges::stable_sort(all, {}, &replica_view::id);
  for (const node_view& node : nodes) {
    if (!node.is_alive()) {
      continue;
    }
    for (const endpoint_use& use : node.status.use) {
      count_lines(use, all);
    }
  }
  return all;
}

std::vector<replica_view> cluster_view::replicas_and_followers() const {
  std::vector<replica_view> all = replicas();
  for (const node_view& node : nodes) {
    if (node.is_alive()) {
      all.insert(all.end(), node.status.followers.begin(), node.status.followers.end());
    }
  }
  std::ranges::stable_sort(all, {}, &replica_view::id);
  return all;
}

const assignment* cluster_view::find_assignment(const std::string& node,
                                                const replica_id& worker) const {
  const node_view* host = find_node(node);
  if (host == nullptr || !host->is_alive()) {
    return nullptr;
  }
  const auto found = std::ranges::find(host->status.assignments, worker, &assignment::replica);
  return found == host->status.assignments.end() ? nullptr : &*found;
}

bool cluster_view::is_asleep(const std::string& endpoint) const {
  return order && std::ranges::count(order->asleep, endpoint) > 0;
}

endpoint_demand cluster_view::demand_of(const std::string& endpoint) const {
  endpoint_demand total;
  for (const node_view& node : nodes) {
    const auto use = std::ranges::find(node.status.use, endpoint, &endpoint_use::endpoint);
    if (node.is_alive() && use != node.status.use.end()) {
      total += use->demand;
      total.is_active = total.is_active || use->homeless > 0;
    }
  }
  return total;
}

const scaling_report* cluster_view::scaling() const {
  const node_view* node = leader ? find_node(*leader) : nullptr;
  return node != nullptr && node->status.scaling ? &*node->status.scaling : nullptr;
}

bool cluster_view::is_cut_off() const {
  const auto has_replicas = [](const node_view& node) {
    return node.is_alive() && !node.status.replicas.empty();
  };
  return order && order->asleep.size() < desired().endpoints.size() &&
         std::ranges::none_of(nodes, has_replicas) &&
         std::ranges::count(nodes, node_state::down, &node_view::state) > 0;
}

} // namespace troupe::cluster
