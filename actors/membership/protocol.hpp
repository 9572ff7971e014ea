#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "actors/membership/report_use.hpp"
#include "actors/peer_network/protocol.hpp"
#include "actors/supervisor/supervisor.hpp"
#include "cluster/types/model_claim.hpp"

namespace troupe::actors {

// Each report replaces one part of this node's status, and nothing comes back. Membership forgets
// them when it is restarted, so a reporter repeats its own whenever a view shows otherwise.

struct report_replicas {
  std::vector<cluster::replica_view> replicas;
  std::vector<cluster::replica_view> followers;

  bool operator==(const report_replicas&) const = default;
};

struct report_models {
  std::vector<cluster::model_summary> summaries;
  std::map<std::string, engine::model_source> sources;
  std::vector<cluster::model_claim> claims;
};

struct report_leadership {
  /// Absent: this node does not lead.
  std::optional<std::uint64_t> term;
};

struct report_stopping {};

/// Exchanges statuses with all peers, takes the leader's orders, and sends its watchers the view.
using membership_actor = peer_listener::extend_with<
    accepts<report_replicas, report_models, report_leadership, report_stopping, report_use,
            report_trials, report_spares, report_gpus, report_scaling, child_restarted>>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::report_replicas)
TROUPE_LOCAL_MESSAGE(troupe::actors::report_models)
TROUPE_LOCAL_MESSAGE(troupe::actors::report_leadership)
TROUPE_LOCAL_MESSAGE(troupe::actors::report_stopping)
