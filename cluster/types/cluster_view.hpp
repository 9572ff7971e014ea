#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/node_order.hpp"
#include "cluster/types/node_status.hpp"
#include "cluster/types/time.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::cluster {

struct node_view {
  /// The last that it sent. Until it has sent one, only `settings` is filled in.
  node_status status;
  node_state state = node_state::joining;
  /// Since when it has been heard from without being down.
  time_point up_since;

  [[nodiscard]] const std::string& name() const { return status.settings.name; }
  [[nodiscard]] bool is_alive() const {
    return state == node_state::up || state == node_state::draining;
  }
};

/// The cluster as one node sees it, from the leader's last order and from each peer's own word. So
/// it stays true without a leader.
struct cluster_view {
  /// The node whose view this is.
  std::string self;
  /// The last one obeyed. Absent until a new node's first.
  std::optional<node_order> order;
  /// The live node that leads in the highest term.
  std::optional<std::string> leader;
  /// Sorted by name, this node included.
  std::vector<node_view> nodes;
  /// The models whose files are on this node, by the name that endpoints give them.
  std::map<std::string, engine::model_source> sources;

  /// Empty without an order.
  [[nodiscard]] const desired_state& desired() const;
  [[nodiscard]] const node_view* find_node(std::string_view name) const;
  [[nodiscard]] const node_status& own() const { return find_node(self)->status; }
  /// Those of live nodes, and the pending ones, sorted by id. What waits for one at a router is
  /// among its `waiting`.
  [[nodiscard]] std::vector<replica_view> replicas() const;
  /// The same with their followers, each after its rank 0.
  [[nodiscard]] std::vector<replica_view> replicas_and_followers() const;
  /// Null unless a live node has it.
  [[nodiscard]] const assignment* find_assignment(const std::string& node,
                                                  const replica_id& worker) const;
  [[nodiscard]] bool is_asleep(const std::string& endpoint) const;
  /// Summed over the live ingresses.
  [[nodiscard]] endpoint_demand demand_of(const std::string& endpoint) const;
  /// Null while there is no leader, or it has none yet.
  [[nodiscard]] const scaling_report* scaling() const;
  /// Whether every replica is on a node that is down, as far as this one can tell.
  [[nodiscard]] bool is_cut_off() const;
};

} // namespace troupe::cluster
