#include "cluster/placement/planner.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "cluster/cost/prices.hpp"
#include "cluster/placement/endpoint_plan.hpp"
#include "cluster/placement/gpu_room.hpp"
#include "cluster/placement/node_room.hpp"

namespace troupe::cluster {
namespace {

/// The search for replicas to move copies all assignments for each node.
constexpr std::chrono::seconds search_interval{2};

/// The LLM replicas that a node may yet get of the endpoints for which it is about to give grants.
std::uint32_t replicas_to_come(const std::vector<assignment>& there, const desired_state& desired,
                               const cluster_view& view) {
  std::map<std::string, std::uint32_t> counts;
  for (const assignment& each : there) {
    const config::endpoint_settings& settings = each.settings;
    if (!is_sized_by_node(each) || settings.replicas.min == settings.replicas.max) {
      continue;
    }
    const auto& concurrency = settings.scaling.concurrency;
    const double most = concurrency ? concurrency->max / reference_streams : settings.replicas.max;
    const auto hosts = std::ranges::count_if(
        view.nodes, [&](const node_view& node) { return can_host(node, settings, desired); });
    const auto present = std::ranges::count_if(there, [&](const assignment& other) {
      return other.replica.endpoint == settings.name && other.revision == each.revision &&
             !other.replica.is_follower();
    });
    const double share = std::ceil(most / static_cast<double>(std::max<std::int64_t>(hosts, 1)));
    counts[settings.name] = each.rank_count() * static_cast<std::uint32_t>(std::max(
                                                    share - static_cast<double>(present), 0.0));
  }
  const auto values = std::views::values(counts);
  return std::accumulate(values.begin(), values.end(), 0U);
}

/// A spare is started under the name of the next replica, which changes when one has ended.
bool has_ending_replica(const std::string& endpoint, const placement& placed,
                        const cluster_view& view) {
  return std::ranges::any_of(placed.assignments, [&](const auto& entry) {
    const auto& [node, assignments] = entry;
    const auto is_ending = [&there = assignments, &endpoint](const replica_view& replica) {
      return replica.id.endpoint == endpoint &&
             std::ranges::count(there, replica.id, &assignment::replica) == 0;
    };
    return std::ranges::any_of(view.find_node(node)->status.replicas, is_ending);
  });
}

} // namespace

const assignment* placement::find(const std::string& node, const replica_id& worker) const {
  const auto there = assignments.find(node);
  if (there == assignments.end()) {
    return nullptr;
  }
  const auto found = std::ranges::find(there->second, worker, &assignment::replica);
  return found == there->second.end() ? nullptr : &*found;
}

void placement::remove(const replica_id& replica) {
  for (auto& [node, there] : assignments) {
    std::erase_if(there,
                  [&](const assignment& each) { return each.replica.at_rank(0) == replica; });
  }
}

bool placement::has_mover_of(const std::string& endpoint) const {
  return clearing && std::ranges::count(clearing->movers, endpoint, &replica_id::endpoint) > 0;
}

plan_outcome planner::plan(const desired_state& desired, const cluster_view& view, time_point now,
                           const scaling_advice& advice) {
  plan_outcome outcome;
  follow_nodes(view, outcome.events);
  end_broken_groups(view, outcome.events);
  end_deleted(desired, outcome.events);
  const endpoint_round::situation facts{desired, view, advice, now};
  std::vector<const endpoint_record*> needy;
  bool is_clearing_of_use = false;
  for (const endpoint_record& endpoint : desired.endpoints) {
    const std::string& name = endpoint.settings.name;
    const bool is_awaited = placed_.clearing && placed_.clearing->endpoint == name;
    const bool has_movers = is_awaited && !placed_.clearing->movers.empty();
    const room_needs needs = plan_endpoint(facts, endpoint, placed_, outcome);
    if (needs.needs_others_to_move) {
      needy.push_back(&endpoint);
      is_clearing_of_use = is_clearing_of_use || has_movers;
    }
    if (needs.lacks_room && placed_.has_mover_of(name)) {
      placed_.clearing.reset();
    }
    if (wanted_replicas(endpoint, replica_group::decoders, advice, desired, view) == 0) {
      outcome.asleep.push_back(name);
    }
  }
  grant(placed_, desired, view);
  if (!is_clearing_of_use) {
    placed_.clearing.reset();
  }
  if (!placed_.clearing && !needy.empty() && now >= next_search_) {
    next_search_ = now + search_interval;
    for (const endpoint_record* endpoint : needy) {
      clear_room(*endpoint, desired, view, outcome.events);
    }
  }
  find_spares(desired, view, now, advice, outcome);
  return outcome;
}

void planner::find_spares(const desired_state& desired, const cluster_view& view, time_point now,
                          const scaling_advice& advice, plan_outcome& outcome) const {
  std::optional<placement> future;
  for (const endpoint_record& endpoint : desired.endpoints) {
    const auto counts = advice.endpoints.find(endpoint.settings.name);
    if (counts != advice.endpoints.end() && counts->second.spares > 0 && !endpoint.rollout &&
        !has_ending_replica(endpoint.settings.name, placed_, view)) {
      plan_spares({desired, view, advice, now}, endpoint, counts->second.spares,
                  future ? *future : future.emplace(placed_));
    }
  }
  if (!future) {
    return;
  }
  grant(*future, desired, view);
  for (const auto& [node, all] : future->assignments) {
    outcome.spares[node].assign(all.begin() + std::ssize(placed_.assignments.at(node)), all.end());
  }
}

void planner::clear_room(const endpoint_record& needy, const desired_state& desired,
                         const cluster_view& view, std::vector<event>& events) {
  const std::variant<assignment, obstacle> draft = draft_replica(needy, replica_role::both, view);
  if (placed_.clearing || !std::holds_alternative<assignment>(draft) ||
      !std::get<assignment>(draft).ranks.empty()) {
    return;
  }
  placed_.clearing =
      find_clearance(std::get<assignment>(draft), placed_.assignments, desired, view);
  if (const auto& plan = placed_.clearing) {
    for (const replica_id& mover : plan->movers) {
      events.push_back(replica_news(
          "replica_moving", mover,
          "leaves " + plan->node + " to make room for a replica of " + plan->endpoint));
    }
  }
}

void planner::grant(placement& placed, const desired_state& desired,
                    const cluster_view& view) const {
  for (auto& [node, assignments] : placed.assignments) {
    const machine_capacity& machine = view.find_node(node)->status.capacity;
    fill_grants(machine, assignments, keeps_room_, replicas_to_come(assignments, desired, view));
    fill_gpu_grants(machine.gpus, assignments, keeps_room_);
  }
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
  if (placed_.clearing) {
    std::erase_if(placed_.clearing->movers,
                  [&](const replica_id& each) { return !taken.contains(each); });
  }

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

// A node that has yet to be heard from may have the rank that is missing.
void planner::end_broken_groups(const cluster_view& view, std::vector<event>& events) {
  const auto is_whole = [&](const assignment& worker) {
    for (std::uint32_t rank = 0; rank < worker.ranks.size(); ++rank) {
      const std::string& node = worker.ranks[rank].node;
      const node_view* seen = view.find_node(node);
      const assignment* fellow = placed_.find(node, worker.replica.at_rank(rank));
      if (fellow != nullptr ? fellow->ranks != worker.ranks || fellow->revision != worker.revision
                            : seen == nullptr || seen->state != node_state::joining) {
        return false;
      }
    }
    return true;
  };
  std::set<replica_id> broken;
  for (const auto& [node, assignments] : placed_.assignments) {
    for (const assignment& each : assignments) {
      if (!is_whole(each)) {
        broken.insert(each.replica);
        events.push_back(replica_news("replica_retired", each.replica,
                                      "ends on " + node + ": another of its ranks is lost"));
      }
    }
  }
  for (auto& [node, assignments] : placed_.assignments) {
    std::erase_if(assignments,
                  [&](const assignment& each) { return broken.contains(each.replica); });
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
