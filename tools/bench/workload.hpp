#pragma once

#include <cstdint>

#include "tools/bench/options.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools {

/// The requests to send, each no earlier than its arrival. At a fixed concurrency all arrive at
/// once. Throws `trace_error` and `usage_error`.
trace plan_workload(const workload_options& options, std::uint32_t seed);

/// `count` requests as long as the workload's first, which share no prefix.
trace plan_warm_up(const trace& workload, std::uint32_t count);

} // namespace troupe::tools
