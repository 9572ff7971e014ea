#pragma once

#include <string>
#include <string_view>

#include "tools/sim/scale/scale_run.hpp"

namespace troupe::tools::sim {

/// An SVG of demand, replicas and misses over time. `policy` must need no escaping.
std::string draw_course(const scale_outcome& outcome, std::string_view policy);

} // namespace troupe::tools::sim
