#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cluster/types/endpoint_demand.hpp"
#include "cluster/types/model_claim.hpp"
#include "cluster/types/node_order.hpp"
#include "cluster/types/revision_trial.hpp"
#include "cluster/types/scaling.hpp"
#include "cluster/types/views.hpp"

namespace troupe::cluster {

struct machine_capacity {
  std::uint32_t cores = 1;
  std::uint64_t memory_bytes = 0;
  engine::gpu_inventory gpus;

  bool operator==(const machine_capacity&) const = default;
};

/// What a node has learnt about a model by fetching it.
struct model_summary {
  std::string model;
  std::uint64_t parameters = 0;
  /// Present: the latest try failed.
  std::optional<std::string> error;
  /// The one that its files call for.
  config::runtime_kind runtime = config::runtime_kind::troupe;
  /// Of the files that a worker loads. It is not needed where `parameters` are counted.
  std::uint64_t file_bytes = 0;
  engine::model_outline outline;

  bool operator==(const model_summary&) const = default;
};

/// One actor of a node's supervision tree.
struct actor_view {
  /// Names from the root down, joined by `/`.
  std::string path;
  /// A supervisor's, such as `one-for-one`. Empty for a leaf.
  std::string strategy;
  /// False while it waits to be restarted.
  bool is_running = true;
  std::uint32_t restarts = 0;
  std::optional<std::string> last_error;

  bool operator==(const actor_view&) const = default;
};

/// The sequences that wait at one router for one replica of an endpoint.
struct replica_line {
  std::uint32_t index = 0;
  std::string node;
  std::uint32_t sequences = 0;

  bool operator==(const replica_line&) const = default;
};

/// What one ingress asks of an endpoint.
struct endpoint_use {
  std::string endpoint;
  /// In model units a minute, lately.
  double prefill = 0;
  double decode = 0;
  std::vector<replica_line> lines;
  endpoint_demand demand;
  /// The requests that wait because no replica is ready for them.
  std::uint32_t homeless = 0;

  bool operator==(const endpoint_use&) const = default;
};

/// A worker that has been started ahead of its replica, and has loaded no model.
struct spare_view {
  std::string endpoint;
  std::int32_t pid = 0;

  bool operator==(const spare_view&) const = default;
};

/// All that a node has to say about itself. It goes to every other node, and is its heartbeat.
struct node_status {
  config::node_settings settings;
  /// Drawn at random when the node's process starts.
  std::uint64_t incarnation = 0;
  std::int32_t pid = 0;
  machine_capacity capacity;
  /// It has been told to shut down.
  bool is_stopping = false;
  /// Of the last order that it obeyed.
  order_stamp obeyed;
  /// Of the desired state in that order.
  std::uint64_t state_version = 0;
  /// That state, while the node knows of no leader: the next one's store may have lost it.
  std::optional<desired_state> remembered;
  /// Present while its controller leads.
  std::optional<std::uint64_t> leads_in_term;
  std::vector<assignment> assignments;
  std::vector<replica_view> replicas;
  std::vector<model_summary> models;
  /// Parents before their children.
  std::vector<actor_view> tree;
  std::vector<endpoint_use> use;
  /// The highest format of state that its release can follow.
  std::uint32_t known_format = 1;
  /// Sorted by edition.
  std::vector<model_claim> claims;
  std::vector<spare_view> spares;
  std::vector<revision_trial> trials;
  /// Present while it leads.
  std::optional<scaling_report> scaling;
  /// Like `replicas`, for its workers of any rank but 0.
  std::vector<replica_view> followers;
  /// As `troupe --version` gives it. Empty from a release that does not tell.
  std::string build;

  [[nodiscard]] bool runs_nothing() const { return replicas.empty() && followers.empty(); }

  /// Null if it has none.
  [[nodiscard]] const model_claim* find_claim(const model_edition& edition) const {
    const auto found = std::ranges::lower_bound(claims, edition, {}, &model_claim::edition);
    return found != claims.end() && found->edition == edition ? &*found : nullptr;
  }

  bool operator==(const node_status&) const = default;
};

} // namespace troupe::cluster
