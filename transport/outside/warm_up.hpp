#pragma once

#include <optional>

#include "engine/types/step_costs.hpp"
#include "transport/outside/call_table.hpp"
#include "transport/outside/local_server.hpp"

// What comes before an outside engine's first job. Both block, and leave the table empty.

namespace troupe::transport::outside {

/// Returns once a probe has succeeded. A server of our own, if there is one, may take as long to
/// load as it likes. Throws `engine::model_error` if another try would not help.
void await_first_answer(call_table& calls, const engine_plan& plan, local_server* server);

/// Times a few made-up completions. Absent if the engine will not do them.
std::optional<engine::step_costs> calibrate(call_table& calls, const engine_plan& plan);

} // namespace troupe::transport::outside
