#pragma once

#include <string>
#include <vector>

namespace troupe::tools {

/// Runs `troupe bench` with the arguments that follow `bench`, `--help` included, and returns the
/// exit code: 0 if every request succeeded, 1 if any failed, 2 for wrong usage.
int run_bench(const std::vector<std::string>& arguments);

} // namespace troupe::tools
