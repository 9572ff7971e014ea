#pragma once

#include "config/cluster_settings.hpp"

namespace troupe::tools {

/// Makes whichever of the cluster's CA, node certificates and HTTPS certificate are missing, and
/// prints a line for each. Throws `config::config_error` and `std::runtime_error`.
void make_certificates(const config::cluster_settings& cluster);

} // namespace troupe::tools
