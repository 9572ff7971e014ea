#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cluster/admin/edits.hpp"
#include "cluster/placement/planner.hpp"
#include "cluster/rollout/rollout_judge.hpp"
#include "cluster/scaling/autoscaler.hpp"
#include "cluster/types/state_format.hpp"

namespace troupe::cluster {

/// A leader with its scaler, and nodes whose replicas take `start_seconds` to load. Node `a` leads,
/// and is the ingress. A replica does 100 model units a minute.
class scaled_cluster {
public:
  static constexpr std::uint64_t gibibyte = 1ULL << 30U;

  desired_state state{.term = 1, .version = 1};
  cluster_view view{.self = "a", .leader = "a"};
  time_point now;
  int start_seconds = 2;
  /// In replicas, by endpoint.
  std::map<std::string, double> loads;
  /// No worker of these models ever starts.
  std::set<std::string> broken_models;
  std::vector<event> events;
  std::vector<machine_order> machine_orders;

  /// Each node has these cores and GiB.
  explicit scaled_cluster(const std::vector<std::pair<std::uint32_t, std::uint64_t>>& nodes) {
    for (const auto& [cores, gibibytes] : nodes) {
      add_node(cores, gibibytes);
    }
    own().leads_in_term = 1;
    own().settings.controller = true;
    elect_anew();
  }

  node_status& own() { return view.nodes.front().status; }
  endpoint_record& endpoint(const std::string& name) { return *find_named(state.endpoints, name); }

  node_view& add_node(std::uint32_t cores, std::uint64_t gibibytes) {
    const config::node_settings settings{.name = {static_cast<char>('a' + view.nodes.size())}};
    state.nodes.push_back({settings});
    const std::uint64_t overheads = gibibyte / 2;
    return view.nodes.emplace_back(
        node_view{{.settings = settings,
                   .capacity = {cores, (gibibytes * gibibyte) + overheads},
                   .models = {{"m"}, {"new"}, {"newer"}},
                   .known_format = latest_format},
                  node_state::up,
                  now});
  }

  /// Returns the refusal, if any.
  std::string order(const state_command& command) {
    desired_state raised = state;
    ++raised.version;
    edit_result result = edit_state(command, {"ann", admin_role::admin}, raised, view);
    state = result.next.value_or(state);
    return result.outcome.fault ? result.outcome.message : "";
  }

  /// Each replica has one core.
  void deploy(const std::string& name, config::replica_range replicas,
              std::uint64_t gibibytes = 1) {
    order(put_endpoint{{.name = name,
                        .model = "m",
                        .replicas = replicas,
                        .resources = {1, gibibytes * gibibyte}}});
  }

  template <class Change>
  void change(const std::string& name, Change edit) {
    config::endpoint_settings settings = endpoint(name).settings;
    edit(settings);
    order(put_endpoint{settings});
  }

  /// The leader forgets all that is not in the store.
  void elect_anew() {
    planner_.emplace(true);
    judge_ = {};
    scaler_.emplace(config::machine_settings{{"command"}, 60},
                    std::map<std::string, scaling_memory>());
  }

  void finish_machine_order() { take(scaler_->finish_order(std::nullopt, now)); }

  void run(int seconds) {
    for (; seconds > 0; --seconds) {
      now += std::chrono::seconds(1);
      report_demand();
      take(scaler_->follow(view, now,
                           std::chrono::floor<std::chrono::milliseconds>(now.time_since_epoch())));
      const std::vector<event> steps = judge_.advance(state, view, scaler_->advice(), now);
      const plan_outcome outcome = planner_->plan(state, view, now, scaler_->advice());
      events.insert(events.end(), steps.begin(), steps.end());
      events.insert(events.end(), outcome.events.begin(), outcome.events.end());
      spares = outcome.spares;
      view.order =
          node_order{.desired = state, .pending = outcome.pending, .asleep = outcome.asleep};
      std::ranges::for_each(view.nodes, [this](node_view& node) { obey(node); });
    }
  }

  /// Those that are ready.
  [[nodiscard]] std::size_t count(const std::string& name, const std::string& model = "") const {
    return static_cast<std::size_t>(std::ranges::count_if(view.replicas(), [&](const auto& each) {
      return each.id.endpoint == name && each.state == replica_state::ready &&
             (model.empty() || each.model == model);
    }));
  }

  [[nodiscard]] std::size_t count_events(const std::string& kind) const {
    return static_cast<std::size_t>(std::ranges::count(events, kind, &event::kind));
  }

  [[nodiscard]] const scaling_report& report() const { return scaler_->report(); }

  std::map<std::string, std::vector<assignment>> spares;

private:
  void take(const machine_effects& effects) {
    for (const auto& effect : effects) {
      if (const auto* news = std::get_if<event>(&effect)) {
        events.push_back(*news);
      } else if (const auto* wish = std::get_if<machine_order>(&effect)) {
        machine_orders.push_back(*wish);
      }
    }
  }

  void report_demand() {
    own().use.clear();
    for (const auto& [name, load] : loads) {
      const double served = std::min(load, static_cast<double>(count(name)));
      own().use.push_back(
          {.endpoint = name,
           .demand = {
               .used = {100 * served}, .unmet = {100 * (load - served)}, .is_active = load > 0}});
    }
  }

  void obey(node_view& node) {
    if (!node.is_alive()) {
      return;
    }
    node_status& status = node.status;
    status.state_version = state.version;
    status.assignments = planner_->assignments().at(node.name());
    const std::vector<replica_view> before = std::exchange(status.replicas, {});
    for (const assignment& each : status.assignments) {
      const auto found = std::ranges::find(before, each.replica, &replica_view::id);
      replica_view& replica = status.replicas.emplace_back(
          found != before.end() ? *found
                                : replica_view{each.replica, node.name(), each.revision,
                                               each.settings.model, each.role});
      if (found == before.end()) {
        ready_at_[each.replica] = now + std::chrono::seconds(start_seconds);
      } else if (now >= ready_at_[each.replica]) {
        const bool is_broken = broken_models.contains(replica.model);
        replica.state = is_broken ? replica_state::failed : replica_state::ready;
        replica.last_error = is_broken ? std::optional("its weights are cut short") : std::nullopt;
        replica.facts = engine::replica_facts{.kv_blocks = 640};
        replica.has_settled = true;
        replica.has_been_ready = replica.has_been_ready || !is_broken;
      }
    }
  }

  std::optional<planner> planner_;
  std::optional<autoscaler> scaler_;
  rollout_judge judge_;
  std::map<replica_id, time_point> ready_at_;
};

} // namespace troupe::cluster
