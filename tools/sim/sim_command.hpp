#pragma once

#include <string>
#include <vector>

namespace troupe::tools::sim {

/// Runs `troupe sim` with the arguments that follow `sim`, `--help` included. Throws `usage_error`
/// and `trace_error`.
void run_sim(const std::vector<std::string>& arguments);

} // namespace troupe::tools::sim
