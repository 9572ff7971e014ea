#pragma once

#include <memory>
#include <string>
#include <vector>

#include "actors/accounts/node_books.hpp"
#include "actors/accounts/protocol.hpp"
#include "actors/admin_desk/protocol.hpp"
#include "actors/framework/address.hpp"
#include "actors/ingress/access.hpp"
#include "actors/ingress/protocol.hpp"
#include "actors/membership/report_use.hpp"
#include "actors/recorder/event_archive.hpp"
#include "actors/router_shard/dispatch.hpp"
#include "actors/sharder/shard_board.hpp"
#include "transport/socket/listener.hpp"
#include "transport/tls/context.hpp"

namespace troupe::actors {

struct ingress_settings {
  /// The node keeps it open, so that the port outlives any one ingress: accept on a duplicate.
  std::shared_ptr<const transport::listener> listener;
  /// Not null: the admin API and `/metrics` are served here, and not at `listener`.
  std::shared_ptr<const transport::listener> admin_listener;
  credentials secrets;
  std::string cluster;
  std::shared_ptr<const event_archive> events;
  address<command_runner> admin_desk;
  address<dispatcher> router;
  address<ingress_parent> parent;
  /// Null: plain HTTP.
  transport::tls::context https;
  std::shared_ptr<node_books> books;
  std::shared_ptr<const shard_board> shards;
  address<inquiry_desk> accounts;
  address<accepts<report_trials>> membership;
  std::vector<std::string> cors_origins;
};

/// Starts answering HTTP at once, with no endpoints and not yet ready.
ingress_actor spawn_ingress(caf::actor_system& system, ingress_settings settings);

} // namespace troupe::actors
