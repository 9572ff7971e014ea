#pragma once

#include <memory>

#include "engine/ports/replica_engine.hpp"
#include "engine/types/replica.hpp"

namespace troupe::transport {

/// An engine that passes jobs to a server over HTTP: one that it starts as its child, or a remote
/// one. Blocks until the server has answered a probe. Throws `engine::model_error` if it cannot
/// work as it is set up, and other exceptions if another try might.
///
/// When the child ends, so does this process.
std::unique_ptr<engine::replica_engine> make_outside_engine(const engine::replica_spec& spec,
                                                            engine::report_listener listener);

} // namespace troupe::transport
