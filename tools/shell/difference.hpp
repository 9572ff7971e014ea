#pragma once

#include <map>
#include <string>

#include "tools/shell/session.hpp"

namespace troupe::tools::shell {

/// Settings as people read them, under dotted keys. The values of `env` are hidden.
std::map<std::string, std::string> settings_text(const json& settings);

/// Shows an outcome's `changes`: on standard output, or with `--json` only before a question.
void show_difference(const session& shell, const json& outcome);

} // namespace troupe::tools::shell
