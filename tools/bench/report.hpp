#pragma once

#include <string>

#include "tools/bench/options.hpp"
#include "tools/bench/summary.hpp"
#include "tools/trace/trace.hpp"

namespace troupe::tools {

// Each gives text for people, or JSON if the options ask for it.

std::string format_workload(const bench_options& options, const trace& workload);

std::string format_report(const bench_options& options, const trace& workload,
                          const run_summary& summary);

} // namespace troupe::tools
