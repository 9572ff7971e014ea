#pragma once

#include <vector>

#include "tools/shell/listing.hpp"

// The tables that both their own commands and `top` show.

namespace troupe::tools::shell {

std::vector<column> node_columns();
std::vector<column> gpu_columns();
std::vector<column> endpoint_columns();
std::vector<column> replica_columns();
std::vector<column> event_columns();
std::vector<column> brief_event_columns();

} // namespace troupe::tools::shell
