#pragma once

#include <string>
#include <vector>

#include "engine/completion/completion_plan.hpp"

namespace troupe::engine {

/// What a guard of input reads: each prompt, or each message and tool of a chat whatever its role,
/// since its client writes them all. They are apart so that a long and harmless history hides
/// nothing. Throws `request_error` if they are too long.
std::vector<std::string> texts_to_guard(const completion_request& request,
                                        const completion_planner& planner);

} // namespace troupe::engine
