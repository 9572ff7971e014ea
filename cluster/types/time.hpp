#pragma once

#include <chrono>

namespace troupe::cluster {

/// Nothing here reads a clock: callers pass the time in, so that it can be virtual.
using time_point = std::chrono::steady_clock::time_point;
using duration = std::chrono::steady_clock::duration;

} // namespace troupe::cluster
