#include "cluster/placement/clearance.hpp"

#include <algorithm>

#include "cluster/placement/gpu_room.hpp"
#include "cluster/placement/node_room.hpp"
#include "cluster/placement/replica_draft.hpp"

namespace troupe::cluster {
namespace {

using node_assignments = std::map<std::string, std::vector<assignment>>;

/// Returns false if no other node has room for it.
bool try_elsewhere(assignment mover, const node_view& from, node_assignments& trial,
                   const desired_state& desired, const cluster_view& view) {
  mover.grant = {};
  for (const node_view& node : view.nodes) {
    if (&node != &from && can_host(node, mover.settings, desired) &&
        !lack_of_room(node.status.capacity, trial.at(node.name()), mover)) {
      trial.at(node.name()).push_back(std::move(mover));
      return true;
    }
  }
  return false;
}

std::optional<clearance> clear_node(const node_view& node, const assignment& needy,
                                    node_assignments trial, const desired_state& desired,
                                    const cluster_view& view) {
  const auto size_of = [&](const assignment& each) {
    return std::pair(gpu_share_of(node.status.capacity.gpus, each), footprint_of(each).total());
  };
  std::vector<assignment> candidates = trial.at(node.name());
  std::ranges::stable_sort(candidates, std::greater(), size_of);
  std::vector<assignment>& staying = trial.at(node.name());
  clearance plan{node.name(), needy.settings.name};
  for (const assignment& each : candidates) {
    if (each.replica.endpoint != plan.endpoint && each.ranks.empty() &&
        size_of(each) < size_of(needy) && try_elsewhere(each, node, trial, desired, view)) {
      plan.movers.insert(each.replica);
      std::erase(staying, each);
      if (!lack_of_room(node.status.capacity, staying, needy)) {
        return plan;
      }
    }
  }
  return std::nullopt;
}

} // namespace

std::optional<clearance> find_clearance(const assignment& needy,
                                        const node_assignments& assignments,
                                        const desired_state& desired, const cluster_view& view) {
  std::optional<clearance> best;
  for (const node_view& node : view.nodes) {
    if (!can_host(node, needy.settings, desired) || lack_of_room(node.status.capacity, {}, needy)) {
      continue;
    }
    std::optional<clearance> plan = clear_node(node, needy, assignments, desired, view);
    if (plan && (!best || plan->movers.size() < best->movers.size())) {
      best = std::move(plan);
    }
  }
  return best;
}

} // namespace troupe::cluster
