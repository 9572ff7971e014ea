#include "tools/shell/commands/catalog.hpp"

namespace troupe::tools::shell {

std::vector<command> usage_commands() {
  return {};
}

} // namespace troupe::tools::shell
