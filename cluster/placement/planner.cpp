#include "cluster/placement/planner.hpp"

#include <algorithm>
#include <utility>

#include "cluster/placement/endpoint_round.hpp"
#include "cluster/placement/node_room.hpp"

namespace troupe::cluster {

plan_outcome planner::plan(const desired_state& desired, const cluster_view& view, time_point now) {
  plan_outcome outcome;
  follow_nodes(view, outcome.events);
  end_deleted(desired, outcome.events);
  for (const endpoint_record& endpoint : desired.endpoints) {
    std::set<std::uint32_t> used_indices;
    const auto round_for = [&](replica_group group) {
      return endpoint_round({desired, view, now}, endpoint, group, used_indices, placed_, outcome);
    };
    endpoint_round decoders = round_for(replica_group::decoders);
    decoders.grow();
    endpoint_round prefillers = round_for(replica_group::prefillers);
    prefillers.grow();
    decoders.shrink();
    prefillers.shrink();
  }
  for (auto& [node, assignments] : placed_.assignments) {
    fill_grants(view.find_node(node)->status.capacity, assignments, keeps_room_);
  }
  return outcome;
}

void planner::follow_nodes(const cluster_view& view, std::vector<event>& events) {
  std::set<replica_id> taken;
  std::erase_if(placed_.assignments, [&](const auto& entry) {
    const node_view* node = view.find_node(entry.first);
    const bool is_lost = node == nullptr || !node->is_alive();
    for (const assignment& each : entry.second) {
      if (is_lost) {
        events.push_back(
            replica_news("replica_lost", each.replica, "is lost with node " + entry.first));
      } else {
        taken.insert(each.replica);
      }
    }
    return is_lost;
  });
  std::erase_if(placed_.moves, [&](const replica_id& each) { return !taken.contains(each); });

  for (const node_view& node : view.nodes) {
    if (!node.is_alive() || !placed_.assignments.try_emplace(node.name()).second) {
      continue;
    }
    for (const assignment& leftover : node.status.assignments) {
      if (taken.insert(leftover.replica).second) {
        placed_.assignments.at(node.name()).push_back(leftover);
        events.push_back(
            replica_news("replica_adopted", leftover.replica, "goes on running on " + node.name()));
      } else {
        events.push_back(replica_news("replica_retired", leftover.replica,
                                      "ends on " + node.name() + ": another has its id"));
      }
    }
  }
}

void planner::end_deleted(const desired_state& desired, std::vector<event>& events) {
  for (auto& entry : placed_.assignments) {
    std::erase_if(entry.second, [&](const assignment& each) {
      if (find_named(desired.endpoints, each.replica.endpoint) != nullptr) {
        return false;
      }
      events.push_back(replica_news("replica_retired", each.replica,
                                    "ends on " + entry.first + ": its endpoint is deleted"));
      return true;
    });
  }
}

event replica_news(std::string kind, const replica_id& replica, const std::string& words) {
  return {std::move(kind), to_string(replica), "replica " + to_string(replica) + " " + words};
}

} // namespace troupe::cluster
