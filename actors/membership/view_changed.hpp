#pragma once

#include <memory>

#include "actors/framework/caf.hpp"
#include "cluster/types/cluster_view.hpp"

namespace troupe::actors {

/// From membership to every actor that watches the cluster: after each change, after any actor's
/// restart, and at least once a second. A watcher brings itself in line with the whole view, and so
/// needs no history. Nothing comes back.
struct view_changed {
  std::shared_ptr<const cluster::cluster_view> view;
};

using view_watcher = accepts<view_changed>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::view_changed)
