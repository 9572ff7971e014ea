#pragma once

#include "tools/shell/syntax/command.hpp"

namespace troupe::tools::shell {

void print_help(const command& chosen);
/// All commands, by topic.
void print_overview();

} // namespace troupe::tools::shell
