#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "cluster/scaling/machine_broker.hpp"

namespace troupe::actors {

/// Runs `words` with `add`, or with `remove` and the node's name, and blocks until it has ended or
/// has been killed for taking too long. Returns one line if it has not succeeded.
std::optional<std::string> run_machine_command(std::vector<std::string> words,
                                               const cluster::machine_order& order,
                                               const std::stop_token& stop);

} // namespace troupe::actors
