#pragma once

#include "config/document/entry.hpp"
#include "config/tenant_update.hpp"

// The keys that say what is promised and allowed. The rules refer to the settings they are given.

namespace troupe::config {

key_rule targets_key(target_settings& targets);

/// A tenant's `endpoints`, `limits` and `provisioned`.
key_rules tenant_terms_keys(tenant_update& tenant);

} // namespace troupe::config
