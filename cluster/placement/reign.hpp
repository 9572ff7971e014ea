#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cluster/placement/planner.hpp"

namespace troupe::cluster {

struct reign_effects {
  /// With the node that each is for.
  std::vector<std::pair<std::string, node_order>> orders;
  std::vector<event> events;
};

/// The highest term that any node has obeyed. A new leader takes one above it.
std::uint64_t highest_term(const cluster_view& view);

/// A leader's time in one term: plans, and repeats each node's order until that node has obeyed it.
class reign {
public:
  reign(std::uint64_t term, std::uint64_t id, bool keeps_room)
      : stamp_{term, id}, planner_(keeps_room) {}

  [[nodiscard]] std::uint64_t term() const { return stamp_.term; }

  /// Whether some node would refuse its orders, having obeyed another leader in this term or a
  /// later one. Either that leader is newer, and the store will say so, or the store has gone back
  /// in time.
  [[nodiscard]] bool is_outranked(const cluster_view& view) const;

  [[nodiscard]] reign_effects govern(const desired_state& desired, const cluster_view& view,
                                     time_point now, const scaling_advice& advice = {});

private:
  struct sent_order {
    node_order order;
    time_point when;
  };

  order_stamp stamp_;
  planner planner_;
  std::map<std::string, sent_order> sent_;
};

} // namespace troupe::cluster
