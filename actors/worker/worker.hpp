#pragma once

#include "actors/framework/caf.hpp"
#include "actors/framework/process_link.hpp"
#include "actors/worker/load_engine.hpp"

namespace troupe::actors {

/// The process got a signal to stop. The worker passes that on to its node, which ends it once its
/// sequences have finished. Safe to repeat.
struct leave_service {};

/// The frames are those of `transport/wire/worker_messages.hpp`.
using worker_actor = frame_receiver::extend_with<accepts<leave_service>>;

/// Greets `link`, runs the model that it names, and ends when it does.
worker_actor spawn_worker(caf::actor_system& system, frame_receiver link, head_start ahead = {});

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(troupe::actors::leave_service)
