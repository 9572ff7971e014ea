#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "cluster/types/cluster_view.hpp"
#include "cluster/types/event.hpp"

namespace troupe::cluster {

/// Only a node with the label `elastic = true` is ever given up, and never a controller.
bool is_elastic(const config::node_settings& node);

/// Run the operator's command, and answer with `machine_broker::finish`.
struct machine_order {
  /// Empty: add one.
  std::string node_to_remove;
  machine_outlook outlook;
};

/// Its machine is gone, so the cluster is to forget it.
struct node_removed {
  std::string node;
};

using machine_effects = std::vector<std::variant<machine_order, node_removed, event>>;

/// Decides when to ask for a machine and when to give one up, one at a time.
class machine_broker {
public:
  explicit machine_broker(double idle_seconds) : idle_seconds_(idle_seconds) {}

  [[nodiscard]] machine_effects follow(const machine_outlook& outlook, const cluster_view& view,
                                       time_point now);
  /// `failure` is one line, if the command has not succeeded.
  [[nodiscard]] machine_effects finish(const std::optional<std::string>& failure, time_point now);

  /// They are to be emptied.
  [[nodiscard]] const std::set<std::string>& leaving() const { return leaving_; }
  /// The command has been told to stop it.
  [[nodiscard]] bool is_removed(const std::string& node) const { return removed_.contains(node); }
  /// From asking for a machine until its node is up.
  [[nodiscard]] double boot_seconds() const { return boot_seconds_; }

private:
  struct awaited_machine {
    time_point asked_at;
    std::set<std::string> nodes_before;
  };

  void follow_arrival(const machine_outlook& outlook, const cluster_view& view, time_point now,
                      machine_effects& effects);
  void follow_idle(const machine_outlook& outlook, const cluster_view& view, time_point now,
                   machine_effects& effects);

  double idle_seconds_;
  double boot_seconds_ = 120;
  std::optional<machine_order> running_;
  time_point next_order_ = time_point::min();
  std::optional<time_point> missing_since_;
  std::optional<awaited_machine> awaited_;
  /// What was still missing after the last machine came. Another would not help either.
  std::optional<machine_resources> incurable_;
  std::map<std::string, time_point> idle_since_;
  std::set<std::string> leaving_;
  std::map<std::string, time_point> removed_;
};

} // namespace troupe::cluster
