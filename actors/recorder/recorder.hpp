#pragma once

#include "actors/recorder/protocol.hpp"

namespace troupe::actors {

using recorder_actor = event_sink;

struct recorder_settings {};

recorder_actor spawn_recorder(caf::actor_system& system, recorder_settings settings);

} // namespace troupe::actors
