#pragma once

#include <memory>

#include "engine/device/executor.hpp"
#include "engine/ports/rank_channel.hpp"
#include "engine/ports/replica_engine.hpp"

namespace troupe::engine {

/// Does as rank 0 says, on one thread for steps and one for blocks. It takes no sequences, and
/// answers a probe at once: those of rank 0 run on all ranks. `own` was loaded with `group`.
std::unique_ptr<replica_engine> follow_group(std::unique_ptr<executor> own,
                                             std::shared_ptr<rank_group> group,
                                             report_listener on_report);

} // namespace troupe::engine
