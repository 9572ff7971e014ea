#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cluster/types/desired_state.hpp"
#include "cluster/types/views.hpp"

namespace troupe::cluster {

/// Orders the leaders' orders.
struct order_stamp {
  std::uint64_t term = 0;
  /// Drawn at random for each election, since a store that was restored may repeat a term.
  std::uint64_t reign = 0;
  /// Counts the orders of one reign.
  std::uint64_t serial = 0;

  /// Whether a node that has obeyed `last` may obey this.
  [[nodiscard]] bool follows(const order_stamp& last) const {
    return term > last.term || (term == last.term && reign == last.reign && serial > last.serial);
  }

  bool operator==(const order_stamp&) const = default;
};

struct rank_site {
  /// Empty until it is placed.
  std::string node;
  std::uint64_t weight_bytes = 0;

  bool operator==(const rank_site&) const = default;
};

/// One worker that a node is to keep running. It never changes: a change is a new replica.
struct assignment {
  replica_id replica;
  std::uint64_t revision = 0;
  config::endpoint_settings settings;
  engine::resource_grant grant;
  /// Of its own share of the model. On the CPU, workers of one node that have the same map one
  /// copy.
  std::uint64_t weight_bytes = 0;
  replica_role role = replica_role::both;
  /// The one that its settings name, or else the one that its files call for.
  config::runtime_kind runtime = config::runtime_kind::troupe;
  bool is_on_gpu = false;
  /// All of its replica's, each of which has an assignment of its own. Empty if there is only one.
  std::vector<rank_site> ranks;

  [[nodiscard]] std::uint32_t rank_count() const {
    return ranks.empty() ? 1 : static_cast<std::uint32_t>(ranks.size());
  }
  bool operator==(const assignment&) const = default;
};

/// All that a leader has to say to one node. It replaces the one before, so a lost order costs only
/// time. The node keeps the latest on its disk.
struct node_order {
  order_stamp stamp;
  std::string leader;
  desired_state desired;
  /// The node drains and ends any other replica that it has.
  std::vector<assignment> assignments;
  /// Of the whole cluster: those that no node runs, each with its reason.
  std::vector<replica_view> pending;
  /// Those that the node is likely to get next. It fetches their models and starts their workers.
  std::vector<assignment> spares;
  /// The endpoints that have scaled to zero, and start a replica for their next request.
  std::vector<std::string> asleep;

  bool operator==(const node_order&) const = default;
};

} // namespace troupe::cluster
