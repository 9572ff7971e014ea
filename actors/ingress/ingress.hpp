#pragma once

#include <memory>
#include <optional>
#include <string>

#include "actors/framework/address.hpp"
#include "actors/ingress/protocol.hpp"
#include "actors/router_shard/dispatch.hpp"
#include "transport/socket/listener.hpp"

namespace troupe::actors {

struct ingress_settings {
  /// The node keeps it open, so that the port outlives any one ingress: accept on a duplicate.
  std::shared_ptr<const transport::listener> listener;
  /// Absent: inference is open to whoever can connect.
  std::optional<std::string> api_key;
  std::string admin_token;
  address<dispatcher> router;
  address<ingress_parent> parent;
};

/// Starts answering HTTP at once, with no endpoints and not yet ready.
ingress_actor spawn_ingress(caf::actor_system& system, ingress_settings settings);

} // namespace troupe::actors
