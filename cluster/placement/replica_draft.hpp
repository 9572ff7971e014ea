#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

enum class hindrance : std::uint8_t { passing, model, room };

/// Why a replica cannot be placed.
struct obstacle {
  hindrance kind = hindrance::room;
  std::string reason;
};

/// A replica of the endpoint's current revision, without an id or a grant, once a node has seen the
/// model's files. It is rank 0, on a GPU if it is to have one.
std::variant<assignment, obstacle> draft_replica(const endpoint_record& endpoint, replica_role role,
                                                 const cluster_view& view);

/// By an operator's order, or because it is shutting down.
drain_mode drain_of(const node_view& node, const desired_state& desired);

/// Whether it is up, does not drain, and has the endpoint's labels.
bool can_host(const node_view& node, const config::endpoint_settings& settings,
              const desired_state& desired);

} // namespace troupe::cluster
