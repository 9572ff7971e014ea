#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "tools/shell/session.hpp"

// The three ways in which commands come. Each returns the exit code, or throws what
// `report_failure` turns into one. A script ends at its first failure; the prompt goes on.

namespace troupe::tools::shell {

int run_commands(const session& shell, const std::vector<std::string>& texts);
int run_piped(const session& shell);
int run_prompt(const session& shell);

/// Prints it and returns the exit code.
int report_failure(const std::exception& error, std::string_view prefix);

} // namespace troupe::tools::shell
