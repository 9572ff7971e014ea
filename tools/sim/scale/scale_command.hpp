#pragma once

#include <string>
#include <vector>

namespace troupe::tools::sim {

/// `troupe sim scale`, with the arguments after that. Throws `usage_error` and `trace_error`.
void run_scale(const std::vector<std::string>& arguments);

} // namespace troupe::tools::sim
