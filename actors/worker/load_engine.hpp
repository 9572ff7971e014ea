#pragma once

#include <memory>

#include "engine/llm/faults.hpp"
#include "engine/ports/replica_engine.hpp"

namespace troupe::actors {

/// The engine of the spec's runtime. Blocks while the model loads. Throws `engine::model_error` if
/// the model or its settings are at fault, and other exceptions if another try might succeed.
std::unique_ptr<engine::replica_engine> load_engine(const engine::replica_spec& spec,
                                                    const engine::fault_plan& faults,
                                                    engine::report_listener on_report);

} // namespace troupe::actors
