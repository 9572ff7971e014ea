#pragma once

#include <memory>

#include "engine/device/executor.hpp"
#include "engine/model/architecture.hpp"
#include "engine/ports/rank_channel.hpp"

namespace troupe::engine {

/// Makes all ranks look like one device to the scheduler. `own` is rank 0's share, and was loaded
/// with `group`. No step is given up halfway, since that would take another round of messages.
std::unique_ptr<executor> lead_group(std::unique_ptr<executor> own,
                                     std::shared_ptr<rank_group> group, const architecture& whole);

} // namespace troupe::engine
