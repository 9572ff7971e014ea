#pragma once

#include <string>
#include <vector>

#include "actors/framework/caf.hpp"
#include "actors/router_shard/dispatch.hpp"
#include "cluster/types/views.hpp"

namespace troupe::actors {

/// Serve this endpoint. The ingress reads its tokenizer, template and limits, off the scheduler's
/// threads, while workers load the weights. Its parent gets `endpoint_opened` or
/// `endpoint_refused`. Sending it again replaces the endpoint.
struct open_endpoint {
  cluster::endpoint_view endpoint;
};

/// All replicas of one endpoint, in place of the previous list. It may come before the endpoint is
/// open. Nothing comes back.
struct replicas_changed {
  std::string endpoint;
  std::vector<cluster::replica_view> replicas;
};

/// The endpoints known at start are open and their replicas have settled: `/ready` turns 200.
/// Nothing comes back.
struct declare_ready {};

/// Take no new requests, and finish the running ones. The parent gets `ingress_drained` once the
/// last reply has been written. Safe to repeat.
struct drain_ingress {};

/// An exit message stops it at once, with its threads, whatever is still running.
using ingress_actor = dispatch_client::extend_with<
    accepts<open_endpoint, replicas_changed, declare_ready, drain_ingress>>;

struct endpoint_opened {
  std::string endpoint;
};

struct endpoint_refused {
  std::string endpoint;
  /// One line for the user.
  std::string error;
};

struct ingress_drained {};

using ingress_parent = accepts<endpoint_opened, endpoint_refused, ingress_drained>;

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::open_endpoint)
TROUPE_LOCAL_MESSAGE(troupe::actors::replicas_changed)
TROUPE_LOCAL_MESSAGE(troupe::actors::declare_ready)
TROUPE_LOCAL_MESSAGE(troupe::actors::drain_ingress)
TROUPE_LOCAL_MESSAGE(troupe::actors::endpoint_opened)
TROUPE_LOCAL_MESSAGE(troupe::actors::endpoint_refused)
TROUPE_LOCAL_MESSAGE(troupe::actors::ingress_drained)
