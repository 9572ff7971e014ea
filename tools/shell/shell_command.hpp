#pragma once

#include <string>
#include <vector>

namespace troupe::tools {

/// Runs `troupe shell` with the arguments that follow `shell`, `--help` included, and returns the
/// exit code: 0 if done, 1 if a command failed, 2 for wrong usage.
int run_shell(const std::vector<std::string>& words);

} // namespace troupe::tools
