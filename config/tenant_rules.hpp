#pragma once

#include "config/cluster_rules.hpp"

// The rules for what a file gives its tenants. They report as those of `cluster_rules.hpp` do.

namespace troupe::config {

/// Each tenant can use what it is sold.
void check_terms(const cluster_settings& cluster, const cluster_entries& entries);

/// A cluster that began with this file could deliver what it sells, at 100 units for each replica.
void check_sales(const cluster_settings& cluster, const cluster_entries& entries);

} // namespace troupe::config
