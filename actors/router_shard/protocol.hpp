#pragma once

#include "actors/framework/caf.hpp"
#include "actors/membership/view_changed.hpp"
#include "actors/relay/protocol.hpp"
#include "actors/router_shard/dispatch.hpp"
#include "actors/sharder/protocol.hpp"

namespace troupe::actors {

/// It cancels the attempts of a client that ends. If it ends itself, all attempts are cancelled and
/// nobody is told: a client watches for that.
using router_shard_actor =
    dispatcher::extend_with<attempt_sender, view_watcher, shard_follower, accepts<quarantine_news>>;

} // namespace troupe::actors
