#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cluster/placement/clearance.hpp"
#include "cluster/types/cluster_view.hpp"
#include "cluster/types/event.hpp"

namespace troupe::cluster {

/// A node takes replicas off crowded ones only once it has been up for this long.
inline constexpr std::chrono::seconds rebalance_delay{30};

struct placement {
  /// For each live node, by its name.
  std::map<std::string, std::vector<assignment>> assignments;
  /// Started to spread an endpoint better, and not yet ready.
  std::set<replica_id> moves;
  std::optional<clearance> clearing;

  /// Null if that node has no such worker, or is not alive.
  [[nodiscard]] const assignment* find(const std::string& node, const replica_id& worker) const;
  /// With all its ranks.
  void remove(const replica_id& replica);

  [[nodiscard]] bool makes_way(const replica_id& replica) const {
    return clearing && clearing->movers.contains(replica);
  }
  [[nodiscard]] bool has_mover_of(const std::string& endpoint) const;
  [[nodiscard]] bool is_kept_from(const std::string& node, const std::string& endpoint) const {
    return clearing && clearing->node == node && clearing->endpoint != endpoint;
  }
};

struct plan_outcome {
  std::vector<replica_view> pending;
  std::vector<event> events;
  /// As in a `node_order`; the first by node.
  std::map<std::string, std::vector<assignment>> spares;
  std::vector<std::string> asleep;
};

/// Decides where replicas run. Each call starts from the state and the view as they are, and moves
/// one step closer, so a new leader can take over at any point.
///
/// It adopts whatever a node runs when it first hears from it, or hears from it again. A replica
/// that has to move or change is replaced, and the old one ends only once the new one is ready.
class planner {
public:
  /// See `fill_grants`.
  explicit planner(bool keeps_room) : keeps_room_(keeps_room) {}

  [[nodiscard]] plan_outcome plan(const desired_state& desired, const cluster_view& view,
                                  time_point now, const scaling_advice& advice = {});

  [[nodiscard]] const auto& assignments() const { return placed_.assignments; }

private:
  void follow_nodes(const cluster_view& view, std::vector<event>& events);
  void end_broken_groups(const cluster_view& view, std::vector<event>& events);
  void end_deleted(const desired_state& desired, std::vector<event>& events);
  void clear_room(const endpoint_record& needy, const desired_state& desired,
                  const cluster_view& view, std::vector<event>& events);
  void find_spares(const desired_state& desired, const cluster_view& view, time_point now,
                   const scaling_advice& advice, plan_outcome& outcome) const;
  void grant(placement& placed, const desired_state& desired, const cluster_view& view) const;

  bool keeps_room_;
  placement placed_;
  time_point next_search_ = time_point::min();
};

/// An event whose message is "replica ID " and then `words`.
event replica_news(std::string kind, const replica_id& replica, const std::string& words);

} // namespace troupe::cluster
