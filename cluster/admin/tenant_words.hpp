#pragma once

#include <string>

#include "config/cluster_settings.hpp"

namespace troupe::cluster {

/// What is new about a tenant, to follow its name, as in "has a new key". Empty if nothing is.
std::string tenant_news(const config::tenant_settings& before,
                        const config::tenant_settings& after);

} // namespace troupe::cluster
