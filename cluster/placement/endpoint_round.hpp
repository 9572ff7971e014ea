#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "cluster/placement/planner.hpp"
#include "cluster/placement/replica_draft.hpp"
#include "cluster/placement/replica_fit.hpp"
#include "cluster/placement/replica_goals.hpp"

namespace troupe::cluster {

struct round_goal {
  replica_group group = replica_group::decoders;
  std::size_t wanted = 0;
  /// During a rollout each of the two revisions has a round, and that of the current one also ends
  /// the replicas of any third.
  std::optional<std::uint64_t> previous_revision;
};

/// One round of the planner for one group of an endpoint's replicas.
class endpoint_round {
public:
  struct situation {
    const desired_state& desired;
    const cluster_view& view;
    const scaling_advice& advice;
    time_point now;
  };

  /// Both groups share `used_indices`, which starts empty.
  endpoint_round(situation facts, const endpoint_record& endpoint, round_goal goal,
                 std::set<std::uint32_t>& used_indices, placement& placed, plan_outcome& outcome);

  /// Call it for both groups, decoders first, before `shrink`: room that is freed then goes to the
  /// decoders in the next round.
  void grow();
  void shrink();

  [[nodiscard]] bool lacks_room() const { return lacks_room_; }
  [[nodiscard]] bool has_outdated() const { return !outdated_.empty(); }
  /// Of its own revision.
  [[nodiscard]] std::size_t placed_count() const { return current_.size(); }
  [[nodiscard]] bool is_all_ready() const;

private:
  struct member {
    replica_id id;
    const node_view* node = nullptr;
    bool is_ready = false;
    /// It has settled, and is not ready.
    bool is_failing = false;
    /// The strongest of those on the nodes of its ranks.
    drain_mode drain = drain_mode::none;
  };

  /// By rank.
  using opening = std::vector<placed_worker>;

  void place_missing();
  void place_stand_ins();
  void retire_surplus();
  void retire_outdated();
  void rebalance();

  /// The best place for one more replica: a rack without any of the group, then a node with the
  /// cores that it asks for, then the rack with the fewest, then the node with the fewest, then the
  /// node with the fewest replicas of any endpoint for each core, and then for a prefill replica
  /// the one nearest to a decoder.
  [[nodiscard]] std::variant<opening, obstacle> find_opening() const;
  [[nodiscard]] std::variant<opening, obstacle> find_opening(assignment replica) const;
  /// A replica for the group, of an earlier revision that has a ready one in either group.
  [[nodiscard]] std::optional<assignment> proven_replica() const;
  [[nodiscard]] replica_id unused_id() const;
  void place(opening spot, const std::string& reason);
  void retire(std::vector<member>& list, std::size_t index, const std::string& reason);

  [[nodiscard]] drain_mode drain_of(const node_view& node) const;
  [[nodiscard]] drain_mode drain_of(const assignment& replica, const node_view& node) const;
  [[nodiscard]] bool suits(const node_view& node, const config::endpoint_settings& settings) const;
  /// Whether each of its ranks is on a node that suits it, and on a sound GPU.
  [[nodiscard]] bool is_well_placed(const assignment& replica, const node_view& node) const;
  /// Current replicas in its rack, and on it.
  [[nodiscard]] std::pair<std::size_t, std::size_t> crowding(const node_view& node) const;
  /// 0 on a node with one of the endpoint's decoders, 1 in a rack with one, and 2 elsewhere.
  [[nodiscard]] int distance_to_decoders(const node_view& node) const;
  /// Whether the endpoint could answer no request without this prefill replica.
  [[nodiscard]] bool is_last_resort(const member& replica) const;
  [[nodiscard]] std::size_t ready_count() const;
  [[nodiscard]] static bool stays(const member& replica) {
    return replica.drain == drain_mode::none;
  }

  situation facts_;
  const endpoint_record& endpoint_;
  /// Also by replicas that are ending or on lost nodes, so that an id seldom means two.
  std::set<std::uint32_t>& used_indices_;
  placement& placed_;
  plan_outcome& outcome_;
  replica_group group_;
  /// Of the current revision's replicas in the group.
  replica_role role_;
  std::size_t wanted_;
  std::vector<member> current_;
  /// Of an earlier revision, or on a node that no longer suits.
  std::vector<member> outdated_;
  /// Of the other group.
  std::vector<member> others_;
  bool lacks_room_ = false;
  /// The current revision has a replica that cannot start.
  bool is_failing_ = false;
};

} // namespace troupe::cluster
