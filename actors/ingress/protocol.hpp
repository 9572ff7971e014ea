#pragma once

#include <memory>
#include <string>

#include "actors/framework/caf.hpp"
#include "actors/membership/view_changed.hpp"
#include "actors/router_shard/dispatch.hpp"

namespace troupe::actors {

/// Serves the endpoints of the view, and drains once that says that the node is stopping. An exit
/// message stops it at once, with its threads, whatever is still running.
using ingress_actor = dispatch_client::extend_with<view_watcher>;

/// `/ready` has turned 200, on the evidence of this view.
struct ingress_ready {
  std::shared_ptr<const cluster::cluster_view> view;
};

/// The endpoint's tokenizer, template or limits cannot be read. The ingress tries again later.
struct endpoint_refused {
  std::string endpoint;
  /// One line for the user.
  std::string error;
};

/// The last reply has been written.
struct ingress_drained {};

using ingress_parent = accepts<ingress_ready, endpoint_refused, ingress_drained>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::ingress_ready)
TROUPE_LOCAL_MESSAGE(troupe::actors::endpoint_refused)
TROUPE_LOCAL_MESSAGE(troupe::actors::ingress_drained)
