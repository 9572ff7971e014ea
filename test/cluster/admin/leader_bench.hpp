#pragma once

#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "cluster/admin/calibration.hpp"
#include "cluster/admin/edits.hpp"
#include "cluster/placement/planner.hpp"
#include "cluster/types/state_format.hpp"

namespace troupe::cluster {

/// A leader with its nodes, which obey at once. Endpoint `chat` has 1 to 4 replicas of one core.
class leader_bench {
public:
  desired_state state{.term = 1, .version = 1, .finalized_format = latest_format};
  cluster_view view{.self = "a"};
  /// How many times slower than usual each node's replicas say they are. Absent: not measured.
  std::map<std::string, double> slowness;
  std::vector<event> events;

  explicit leader_bench(const std::vector<std::uint32_t>& cores = {2, 2}) {
    for (const std::uint32_t count : cores) {
      const config::node_settings settings{.name = {static_cast<char>('a' + state.nodes.size())}};
      state.nodes.push_back({settings});
      view.nodes.push_back({{.settings = settings,
                             .capacity = {count, 1ULL << 36U},
                             .models = {{"m", 1000}, {"other", 1000}}},
                            node_state::up});
    }
    state.endpoints = {
        {{.name = "chat", .model = "m", .replicas = {1, 4}, .resources = {1}}, 1, 1}};
  }

  endpoint_record& chat() { return *find_named(state.endpoints, "chat"); }

  /// Returns the outcome's message.
  std::string order(const state_command& command) {
    desired_state raised = state;
    ++raised.version;
    edit_result result = edit_state(command, {"ann", admin_role::admin}, raised, view);
    state = result.next.value_or(state);
    events = std::move(result.events);
    return result.outcome.fault ? "refused: " + result.outcome.message : result.outcome.message;
  }

  std::string sell(const std::string& tenant, std::map<std::string, double> units) {
    config::tenant_update update{
        {.name = tenant, .key_sha256 = tenant, .provisioned = std::move(units)}};
    update.mentions_provisioned = true;
    return order(put_tenant{update});
  }

  template <class Change>
  std::string change_chat(Change change) {
    config::endpoint_settings settings = chat().settings;
    change(settings);
    return order(put_endpoint{settings});
  }

  /// One round of planning, loading and measuring. Returns the nodes of all replicas.
  std::string step() {
    std::ignore = planner_.plan(state, view, {});
    std::string places;
    for (node_view& node : view.nodes) {
      if (!node.is_alive()) {
        continue;
      }
      node.status.assignments = planner_.assignments().at(node.name());
      node.status.replicas.clear();
      for (const assignment& each : node.status.assignments) {
        node.status.replicas.push_back({.id = each.replica,
                                        .revision = each.revision,
                                        .state = replica_state::ready,
                                        .costs = costs_on(node.name())});
        places += node.name();
      }
    }
    events = adopt_measurements(state, view);
    view.order = node_order{.desired = state};
    return places;
  }

  /// Each placement that it goes through in ten rounds.
  std::string settle() {
    std::vector<std::string> seen;
    for (int round = 0; round < 10; ++round) {
      if (std::string places = step(); seen.empty() || seen.back() != places) {
        seen.push_back(std::move(places));
      }
    }
    return fmt::to_string(fmt::join(seen, " "));
  }

private:
  [[nodiscard]] std::optional<engine::step_costs> costs_on(const std::string& node) const {
    if (!slowness.contains(node)) {
      return std::nullopt;
    }
    const double scale = slowness.at(node);
    return {{4e-3 * scale, 1e-3 * scale, 1e-4 * scale, 1e-7 * scale, 1e-7 * scale, 256}};
  }

  planner planner_{true};
};

} // namespace troupe::cluster
