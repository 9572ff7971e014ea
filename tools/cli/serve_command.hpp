#pragma once

#include "config/serve_settings.hpp"

namespace troupe::tools {

/// Serves until a signal has stopped it. Throws `config::config_error` for wrong settings, and
/// another `std::exception`, also with one line for the user, if it fails.
void run_serve(const config::serve_settings& settings);

} // namespace troupe::tools
