#pragma once

#include "actors/framework/caf.hpp"
#include "actors/membership/view_changed.hpp"
#include "actors/relay/protocol.hpp"
#include "actors/router_shard/dispatch.hpp"

namespace troupe::actors {

using router_shard_actor = worker_registry::extend_with<
    accepts<dispatch, cancel_dispatch, attempt_finished, view_changed>>;

} // namespace troupe::actors
