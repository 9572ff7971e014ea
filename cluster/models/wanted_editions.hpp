#pragma once

#include <map>
#include <optional>

#include "cluster/models/fetch_order.hpp"
#include "cluster/types/cluster_view.hpp"

namespace troupe::cluster {

struct edition_wish {
  std::optional<config::runtime_kind> runtime;
  /// Otherwise its model is only a name.
  bool has_files = true;
  model_need need = model_need::none;
  /// It is its endpoint's latest, or the other in a rollout, so replicas of it may yet be placed.
  bool is_latest = false;
  /// The version that the store has for it. Empty: none yet.
  std::string pinned;
};

/// Every edition that is deployed or still runs anywhere, and what this node wants with it.
std::map<model_edition, edition_wish> wanted_editions(const cluster_view& view);

} // namespace troupe::cluster
