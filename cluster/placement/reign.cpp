#include "cluster/placement/reign.hpp"

#include <algorithm>

namespace troupe::cluster {
namespace {

constexpr std::chrono::milliseconds repeat_interval{500};

} // namespace

std::uint64_t highest_term(const cluster_view& view) {
  std::uint64_t highest = 0;
  for (const node_view& node : view.nodes) {
    highest = std::max(highest, node.status.obeyed.term);
  }
  return highest;
}

bool reign::is_outranked(const cluster_view& view) const {
  return std::ranges::any_of(view.nodes, [&](const node_view& node) {
    const order_stamp& obeyed = node.status.obeyed;
    return obeyed.term >= stamp_.term && obeyed.reign != stamp_.reign;
  });
}

reign_effects reign::govern(const desired_state& desired, const cluster_view& view, time_point now,
                            const scaling_advice& advice) {
  plan_outcome outcome = planner_.plan(desired, view, now, advice);
  reign_effects effects{.events = std::move(outcome.events)};
  std::erase_if(sent_,
                [&](const auto& entry) { return !planner_.assignments().contains(entry.first); });
  for (const auto& [node, assignments] : planner_.assignments()) {
    sent_order& last = sent_[node];
    if (last.order.desired != desired || last.order.assignments != assignments ||
        last.order.pending != outcome.pending || last.order.spares != outcome.spares[node] ||
        last.order.asleep != outcome.asleep) {
      ++stamp_.serial;
      last.order = {stamp_,        view.self,       desired,
                    assignments,   outcome.pending, outcome.spares[node],
                    outcome.asleep};
    } else if (view.find_node(node)->status.obeyed == last.order.stamp ||
               now - last.when < repeat_interval) {
      continue;
    }
    last.when = now;
    effects.orders.emplace_back(node, last.order);
  }
  return effects;
}

} // namespace troupe::cluster
