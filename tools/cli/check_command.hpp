#pragma once

#include "tools/cli/command_line.hpp"

namespace troupe::tools {

/// Prints a file's warnings and what it describes. Throws `config::file_errors`.
void run_check(const check_command& arguments);

} // namespace troupe::tools
