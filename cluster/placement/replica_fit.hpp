#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

/// A node, and what is taken to be on it.
struct host {
  const node_view* node = nullptr;
  std::span<const assignment> placed;
};

struct placed_worker {
  const node_view* node = nullptr;
  assignment order;
};

/// Why none has room, as one of them says.
struct no_room {
  const node_view* node = nullptr;
  std::string reason;
};

/// A node with no rack is one by itself.
bool share_a_rack(const node_view& left, const node_view& right);

/// Finds room for all the workers of a draft, by rank: on the first host that can hold them all, or
/// else in the first rack that can. Without hosts, the reason is empty.
std::variant<std::vector<placed_worker>, no_room> fit_replica(const assignment& draft,
                                                              std::span<const host> hosts);

inline bool fits(const assignment& draft, std::span<const host> hosts) {
  return !std::holds_alternative<no_room>(fit_replica(draft, hosts));
}

} // namespace troupe::cluster
