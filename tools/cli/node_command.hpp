#pragma once

#include "config/cluster_settings.hpp"
#include "tools/cli/command_line.hpp"

namespace troupe::tools {

/// The one that `--name` names. Throws `config::config_error`.
config::node_settings& find_own_entry(config::cluster_settings& cluster,
                                      const node_command& arguments);

/// Returns once a signal has stopped the node. Throws `config::config_error` for a wrong file or
/// name, and otherwise `std::runtime_error`.
void run_node(const node_command& arguments);

} // namespace troupe::tools
