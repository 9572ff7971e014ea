#pragma once

#include "tools/cli/command_line.hpp"

namespace troupe::tools {

/// Prints what it finds, and returns whether none of it is a problem. Throws
/// `config::config_error`.
bool run_doctor(const doctor_command& arguments);

} // namespace troupe::tools
