#pragma once

#include <string>

#include "tools/shell/session.hpp"

namespace troupe::tools::shell {

/// What the endpoint's count of replicas rests on now, and its latest decisions.
void explain_endpoint(const session& shell, const std::string& name);

} // namespace troupe::tools::shell
