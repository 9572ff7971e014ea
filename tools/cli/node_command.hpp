#pragma once

#include "tools/cli/command_line.hpp"

namespace troupe::tools {

/// Returns once a signal has stopped the node. Throws `config::config_error` for a wrong file or
/// name, and otherwise `std::runtime_error`.
void run_node(const node_command& arguments);

} // namespace troupe::tools
