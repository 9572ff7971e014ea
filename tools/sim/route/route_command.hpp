#pragma once

#include <string>
#include <vector>

namespace troupe::tools::sim {

/// Runs `troupe sim route` with the arguments that follow `route`.
void run_route(const std::vector<std::string>& arguments);

} // namespace troupe::tools::sim
