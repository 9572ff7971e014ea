#pragma once

#include <string>

#include "tools/shell/session.hpp"

namespace troupe::tools::shell {

/// All that the admin API knows of an endpoint's health, as `diagnose --json` prints it. Throws if
/// there is no such endpoint. Any other part that cannot be had is named in `unavailable`.
json gather_diagnosis(const session& shell, const std::string& name);

} // namespace troupe::tools::shell
