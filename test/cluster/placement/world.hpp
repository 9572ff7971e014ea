#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "cluster/placement/planner.hpp"

namespace troupe::cluster {

/// A leader's planner and the nodes that obey it, with one endpoint.
class world {
public:
  desired_state desired;
  cluster_view view;
  time_point now;
  planner leader{true};

  /// Each node is a letter for its name and, if it has one, a digit for its rack.
  world(const std::vector<std::string>& nodes, std::uint32_t replicas) {
    desired.endpoints = {{{.name = "chat", .model = "m", .replicas = {replicas, replicas}}, 1, 1}};
    for (const std::string& each : nodes) {
      const config::node_settings settings{.name = each.substr(0, 1), .rack = each.substr(1)};
      desired.nodes.push_back({settings});
      view.nodes.push_back(
          {{.settings = settings, .capacity = {4, 1ULL << 34U}, .models = {{"m", 1000}}},
           node_state::up});
    }
  }

  node_view& node(char name) { return view.nodes.at(name - 'a'); }
  endpoint_record& endpoint() { return desired.endpoints.at(0); }

  void split(std::uint32_t prefill, std::uint32_t decode) {
    endpoint().settings.split = {{prefill, prefill}, {decode, decode}};
  }

  /// Each node gets room for this many replicas.
  void limit_room(std::uint64_t replicas) {
    endpoint().settings.resources.memory_bytes = 1000ULL << 20U;
    for (node_view& each : view.nodes) {
      each.status.capacity.memory_bytes = (replicas * 1100) << 20U;
    }
  }

  /// Plans, has the nodes obey, and returns where replicas are. `p` and `d` mark the roles, and `?`
  /// one that is not ready. A follower has its rank after a dot.
  std::string plan() {
    pending_ = leader.plan(desired, view, now).pending;
    std::string text;
    for (const auto& [name, assignments] : leader.assignments()) {
      node_status& status = node(name[0]).status;
      const std::vector<replica_view> before = std::exchange(status.replicas, {});
      status.assignments = assignments;
      for (const assignment& each : assignments) {
        if (each.replica.is_follower()) {
          text += fmt::format(" {}{}.{}", name, each.replica.index, each.replica.rank);
          continue;
        }
        const auto found = std::ranges::find(before, each.replica, &replica_view::id);
        status.replicas.push_back(found == before.end() ? replica_view{each.replica} : *found);
        const bool is_ready = status.replicas.back().state == replica_state::ready;
        text += fmt::format(" {}{}{}{}", name, each.replica.index, mark_of(each.role),
                            is_ready ? "" : "?");
      }
    }
    for (const replica_view& each : pending_) {
      text += fmt::format(" pending{}{}", each.id.index, mark_of(each.role));
    }
    return text.empty() ? text : text.substr(1);
  }

  /// Every replica that is loading gets ready, and the leader plans again.
  std::string load() {
    for (node_view& each : view.nodes) {
      for (replica_view& replica : each.status.replicas) {
        replica.state = replica_state::ready;
      }
    }
    return plan();
  }

  std::string settle() {
    plan();
    return load();
  }

  [[nodiscard]] std::string why_pending() const { return pending_.at(0).last_error.value_or(""); }

private:
  static std::string_view mark_of(replica_role role) {
    return role == replica_role::both ? "" : to_string(role).substr(0, 1);
  }

  std::vector<replica_view> pending_;
};

} // namespace troupe::cluster
